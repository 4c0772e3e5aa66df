#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

Findings absent_lanes(const Context& context) {
  return from_faults<profile::AbsentLane>(context, [&](const profile::Fault& fault, const profile::AbsentLane& read,
                                                       const Terms& terms, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} shuffles a value from lane {:.0f}, which has exited or is not in the mask, and the result is used on {}{}. "
        "Here it is zero, but on a device it is undefined.",
        capitalised(thread_of(read.by, terms)), read.lane,
        line_beside(context, fault.related.empty() ? fault.where : fault.related.front(), finding), how_often(fault));
    finding.fix.text =
        "Let every lane take part, with a neutral value for the idle ones, or ignore what comes from lanes past the "
        "last.";
  });
}

// An access that was dropped, or a kernel that did not run to its end, explains what is missing better.
Findings unwritten_copies(const Context& context) {
  const bool is_explained = std::ranges::any_of(context.profile().faults, [](const profile::Fault& fault) {
    constexpr std::array kCauses = {Rule::out_of_bounds, Rule::misaligned_access,      Rule::use_after_free,
                                    Rule::deadlock,      Rule::refused_launch,         Rule::invalid_operand,
                                    Rule::failed_kernel, Rule::missing_synchronization};
    return std::ranges::count(kCauses, fault.rule()) != 0;
  });
  if (is_explained) return {};
  return from_faults<profile::UninitializedCopy>(context, [](const profile::Fault& fault,
                                                             const profile::UninitializedCopy& copy, const Terms& terms,
                                                             profile::Finding& finding) {
    const std::string bytes = fmt::format("{} of {}", counted(copy.copied_bytes, "byte"), fault.array);
    finding.message = fmt::format(
        "{}, and nothing has written {} of them, {} byte {}{}. Here they are zero, but a device leaves whatever "
        "was there before.",
        copy.library_call.empty() ? fmt::format("This copies {} to the host", bytes)
                                  : fmt::format("{} computes with {}", copy.library_call, bytes),
        format_count(copy.unwritten_bytes), copy.is_tail ? "from" : "the first at", format_count(copy.offset),
        how_often(fault));
    finding.fix.text =
        copy.is_tail && copy.offset > 0
            ? fmt::format(
                  "Round the number of {}s up, as (count + size - 1) / size does, or copy only what was written.",
                  terms.block)
            : fmt::format("Write all of {}, clear it first, or copy only what was written.", fault.array);
    if (!copy.library_call.empty())
      finding.fix.text =
          fmt::format("Fill {} before the call, and check that copies to it count bytes, not elements.", fault.array);
    if (copy.may_be_ignored) finding.severity = profile::Severity::note;
  });
}

Findings find(const Context& context) {
  Findings findings = from_faults<profile::UninitializedRead>(
      context, [&](const profile::Fault& fault, const profile::UninitializedRead& read, const Terms& terms,
                   profile::Finding& finding) {
        if (read.access.by.thread.empty()) {
          finding.message =
              fmt::format("{} is used here before it has a value. The compiler may give it any.", fault.array);
          finding.fix.text = fmt::format("Initialise {} where it is declared.", fault.array);
          return;
        }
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
  std::ranges::move(absent_lanes(context), std::back_inserter(findings));
  std::ranges::move(unwritten_copies(context), std::back_inserter(findings));
  return findings;
}

}  // namespace

extern const RuleDefinition uninitialized_read_rule = {
    Rule::uninitialized_read, "A value that nothing has written is used, or copied to the host.", find};

}  // namespace stridescope::advice
