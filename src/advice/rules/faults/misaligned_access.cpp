#include <fmt/core.h>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {

Findings misaligned_access(const Context& context) {
  return from_faults(
      context, "misaligned-access", [](const auto& fault, const Terms& terms, profile::Finding& finding) {
        const double width = number_in(fault.evidence, "width");
        finding.message = fmt::format(
            "{} {} {} at byte {:.0f} of {}, an address that is not a multiple of {}{}. A device stops the kernel "
            "there; here "
            "the access was made harmless, so later results and figures may be affected.",
            capitalised(thread_of(fault, terms)), verb_of(fault), counted(width, "byte"),
            number_in(fault.evidence, "offset"), fault.array, width, how_often(fault));
        finding.fix.text = fmt::format(
            "Start the data, and each row of it, at a multiple of {} bytes, or access it in narrower pieces.", width);
      });
}

}  // namespace stridescope::advice
