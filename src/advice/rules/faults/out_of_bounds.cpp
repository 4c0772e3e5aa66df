#include <fmt/core.h>

#include <cmath>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// In elements where the access is one, since that is how the source counts.
std::string target(const profile::Fault& fault) {
  const double offset = number_in(fault.evidence, "offset"), size = number_in(fault.evidence, "size");
  const double width = number_in(fault.evidence, "width");
  if (width > 0 && std::fmod(offset, width) == 0 && std::fmod(size, width) == 0) {
    return fmt::format("element {:.0f} of {}, which holds {} of {} each", offset / width, fault.array,
                       counted(size / width, "element"), counted(width, "byte"));
  }
  return fmt::format("{} at byte {:.0f} of {}, which holds {}", counted(width, "byte"), offset, fault.array,
                     counted(size, "byte"));
}

}  // namespace

Findings out_of_bounds(const Context& context) {
  return from_faults(context, "out-of-bounds", [](const auto& fault, const Terms& terms, profile::Finding& finding) {
    if (number_in(fault.evidence, "stack_overflow") != 0) {
      finding.message =
          fmt::format("{} calls this function with no room left on its stack of {}, which ends the launch.",
                      capitalised(thread_of(fault, terms)), counted(number_in(fault.evidence, "size"), "byte"));
      finding.fix.text = "Bound the recursion, or turn it into a loop.";
      return;
    }
    const bool wild = number_in(fault.evidence, "wild") != 0;
    const std::string what =
        wild ? fmt::format("address {}, which is not device memory", text_in(fault.evidence, "address"))
             : target(fault);
    finding.message =
        fmt::format("{} {} {}{}. The access was made harmless, so later results and figures may be affected.",
                    capitalised(thread_of(fault, terms)), verb_of(fault), what, how_often(fault));
    if (wild) {
      finding.fix.text = "Pass a pointer to device memory: this one is null, the host's own, or never set.";
    } else if (number_in(fault.evidence, "dynamic") != 0) {
      finding.fix.text =
          fmt::format("Ask for enough {} at the launch (the size is in bytes), or bound the index.", terms.shared);
    } else if (number_in(fault.evidence, "offset") < 0) {
      finding.fix.text = "Keep the index from going below 0 at the first element.";
    } else {
      finding.fix.text =
          fmt::format("Check the index against the length of {}, or make the array large enough.", fault.array);
    }
  });
}

}  // namespace stridescope::advice
