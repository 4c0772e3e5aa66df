#include <fmt/core.h>

#include "advice/gpu_terms.hpp"
#include "support/text.hpp"

namespace stridescope::advice {
namespace {

std::string remedy(const std::string& resource, const Terms& terms) {
  if (resource == "grid") return fmt::format("Skip an empty launch, and let each {} of a huge one loop.", terms.thread);
  if (resource == "registers") return fmt::format("Use a smaller {}, or cap the kernel's registers.", terms.block);
  if (resource == "shared memory") return fmt::format("Use less {} in each {}.", terms.shared, terms.block);
  if (resource == "resident blocks") return "Size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor.";
  return fmt::format("Launch {}s of a size that the kernel and the device allow.", terms.block);
}

// The runtime gives its reasons in CUDA's words.
std::string in_terms(const std::string& reason, const Terms& terms) {
  return replace_all(replace_all(replace_all(reason, "shared memory", terms.shared), "block", terms.block), "thread",
                     terms.thread);
}

}  // namespace

Findings refused_launch(const Context& context) {
  return from_faults(context, "refused-launch", [](const auto& fault, const Terms& terms, profile::Finding& finding) {
    finding.message =
        fmt::format("The device refused to launch {}{}: {}. The kernel did not run.", text_in(fault.evidence, "kernel"),
                    how_often(fault), in_terms(text_in(fault.evidence, "reason"), terms));
    finding.fix.text = remedy(text_in(fault.evidence, "resource"), terms) + " Check the error code of every launch.";
  });
}

}  // namespace stridescope::advice
