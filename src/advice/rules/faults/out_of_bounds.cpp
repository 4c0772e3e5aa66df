#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// In elements where the access is one, since that is how the source counts.
std::string target(const profile::Fault& fault, const profile::OutOfBounds& overrun) {
  const double offset = overrun.access.offset, size = overrun.array_bytes, width = overrun.access.width;
  if (width > 0 && std::fmod(offset, width) == 0 && std::fmod(size, width) == 0) {
    return fmt::format("element {:.0f} of {}, which holds {} of {} each", offset / width, fault.array,
                       counted(size / width, "element"), counted(width, "byte"));
  }
  return fmt::format("{} at byte {:.0f} of {}, which holds {}", counted(width, "byte"), offset, fault.array,
                     counted(size, "byte"));
}

std::string message_for(const profile::Fault& fault, const profile::ThreadAccess& access, const Terms& terms,
                        const std::string& what) {
  return fmt::format("{} {}{}. The access was made harmless, so later results and figures may be affected.",
                     who_does(access, terms), what, how_often(fault));
}

void word_overrun(const profile::Fault& fault, const profile::OutOfBounds& overrun, const Terms& terms,
                  profile::Finding& finding) {
  finding.message = message_for(fault, overrun.access, terms, target(fault, overrun));
  if (overrun.wrapped_element_bytes != 0) {
    const double index = std::floor(overrun.access.offset / overrun.wrapped_element_bytes);
    finding.message += fmt::format(" The index overflowed a 32-bit int: {} wrapped round to {}.",
                                   format_count(index + 0x1p32), fmt::format("-{}", format_count(-index)));
    finding.fix.text =
        "Compute the index in 64 bits: cast one factor to size_t or long long before multiplying, and keep the result "
        "in such a type.";
  } else if (overrun.is_region) {
    finding.fix.text = fmt::format(
        "Check the index against the length of {}. It is a part of a larger buffer, so on a device this reaches a "
        "neighbour unnoticed.",
        fault.array);
  } else if (overrun.is_dynamic_shared) {
    finding.fix.text =
        fmt::format("Ask for enough {} at the launch (the size is in bytes), or bound the index.", terms.shared);
  } else if (overrun.access.offset < 0) {
    finding.fix.text = "Keep the index from going below 0 at the first element.";
  } else {
    finding.fix.text =
        fmt::format("Check the index against the length of {}, or make the array large enough.", fault.array);
  }
}

void word_wild_pointer(const profile::Fault& fault, const profile::WildPointer& wild, const Terms& terms,
                       profile::Finding& finding) {
  finding.message =
      message_for(fault, wild.access, terms, fmt::format("address {:#x}, which is not device memory", wild.address));
  finding.fix.text = "Pass a pointer to device memory: this one is null, the host's own, or never set.";
}

void word_stack_overflow(const profile::Fault& /*fault*/, const profile::StackOverflow& overflow, const Terms& terms,
                         profile::Finding& finding) {
  finding.message = fmt::format("{} calls this function with no room left on its stack of {}, which ends the launch.",
                                capitalised(thread_of(overflow.by, terms)), counted(overflow.stack_bytes, "byte"));
  finding.fix.text =
      overflow.can_be_raised
          ? "Bound the recursion, turn it into a loop, or raise cudaLimitStackSize with cudaDeviceSetLimit."
          : "Bound the recursion, or turn it into a loop.";
}

void word_forbidden(const profile::Fault& fault, const profile::ForbiddenAccess& forbidden, const Terms& terms,
                    profile::Finding& finding) {
  finding.message = fmt::format(
      "{} {} at byte {:.0f}{}, though kernels may only {} that buffer. The result is undefined; here the access was "
      "made.",
      who_does(forbidden.access, terms), fault.array, forbidden.access.offset, how_often(fault),
      forbidden.is_read_only ? "read" : "write");
  finding.fix.text = fmt::format("Create the buffer with CL_MEM_READ_WRITE instead of CL_MEM_{}_ONLY.",
                                 forbidden.is_read_only ? "READ" : "WRITE");
}

Findings find(const Context& context) {
  Findings findings = from_faults<profile::OutOfBounds>(context, word_overrun);
  std::ranges::move(from_faults<profile::WildPointer>(context, word_wild_pointer), std::back_inserter(findings));
  std::ranges::move(from_faults<profile::StackOverflow>(context, word_stack_overflow), std::back_inserter(findings));
  std::ranges::move(from_faults<profile::ForbiddenAccess>(context, word_forbidden), std::back_inserter(findings));
  return findings;
}

}  // namespace

extern const RuleDefinition out_of_bounds_rule = {
    Rule::out_of_bounds, "An access lies outside the object that its pointer came from.", find};

}  // namespace stridescope::advice
