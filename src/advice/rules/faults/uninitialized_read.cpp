#include <fmt/core.h>

#include <algorithm>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  Findings findings = from_faults<profile::UninitializedRead>(
      context, [&](const profile::Fault& fault, const profile::UninitializedRead& read, const Terms& terms,
                   profile::Finding& finding) {
        const std::string use =
            fault.related.empty() || fault.related.front() == fault.where
                ? ""
                : ", and the value is used on " + line_beside(context, fault.related.front(), finding);
        finding.message = fmt::format(
            "{} {} at byte {:.0f}, which nothing has written{}{}. Here it reads as zero, but a device leaves "
            "whatever was there before.",
            who_does(read.access, terms), fault.array, read.access.offset, use, how_often(fault));
        if (fault.space == profile::Space::shared) {
          finding.fix.text = fmt::format("Write every element of {} that is read, and call {} before reading.",
                                         fault.array, terms.barrier);
        } else if (fault.space == profile::Space::local) {
          finding.fix.text = fmt::format("Initialise {} where it is declared.", fault.array);
        } else {
          finding.fix.text = fmt::format(
              "Fill {} before the launch, and check that copies to it count bytes, not elements.", fault.array);
        }
      });
  // A read that races with the first write is early only in some schedules, and the race is its cause.
  std::erase_if(findings, [&](const profile::Finding& finding) {
    return std::ranges::any_of(context.profile().faults, [&](const profile::Fault& fault) {
      return fault.rule() == Rule::data_race && fault.symbol == finding.symbol && fault.where == finding.where &&
             fault.array == finding.array;
    });
  });
  return findings;
}

}  // namespace

extern const RuleDefinition uninitialized_read_rule = {
    Rule::uninitialized_read, "A kernel uses a value from memory that nothing has written.", find};

}  // namespace stridescope::advice
