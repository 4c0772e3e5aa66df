#include <fmt/core.h>

#include "advice/gpu_terms.hpp"

namespace stridescope::advice {

Findings use_after_free(const Context& context) {
  return from_faults(context, "use-after-free", [](const auto& fault, const Terms& terms, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} {} {} after it was freed{}. The access was made harmless, so later results and figures may be affected.",
        capitalised(thread_of(fault, terms)), verb_of(fault), fault.array, how_often(fault));
    finding.fix.text =
        fmt::format("Free {} after the last launch that uses it, or pass the pointer that replaced it.", fault.array);
  });
}

}  // namespace stridescope::advice
