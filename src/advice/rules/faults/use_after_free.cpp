#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::UseAfterFree>(context, [&](const profile::Fault& fault, const profile::UseAfterFree& use,
                                                         const Terms& terms, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} {} after it was freed{}. The access was made harmless, so later results and figures may be affected.",
        who_does(use.access, terms), fault.array, how_often(fault));
    finding.fix.text =
        fmt::format("Free {} after the last launch that uses it, or pass the pointer that replaced it.", fault.array);
  });
}

}  // namespace

extern const RuleDefinition use_after_free_rule = {Rule::use_after_free, "A kernel uses memory that has been freed.",
                                                   find};

}  // namespace stridescope::advice
