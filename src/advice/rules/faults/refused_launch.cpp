#include <fmt/core.h>

#include "advice/fault_findings.hpp"
#include "support/text.hpp"

namespace stridescope::advice {
namespace {

std::string remedy(profile::LaunchResource resource, const Terms& terms) {
  using enum profile::LaunchResource;
  if (resource == grid_size)
    return fmt::format("Skip an empty launch, and let each {} of a huge one loop.", terms.thread);
  if (resource == registers) return fmt::format("Use a smaller {}, or cap the kernel's registers.", terms.block);
  if (resource == shared_memory) return fmt::format("Use less {} in each {}.", terms.shared, terms.block);
  if (resource == cluster_size) return "Choose a cluster of at most 8 blocks that divides the grid in each dimension.";
  if (resource == resident_blocks) return "Size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor.";
  return fmt::format("Launch {}s of a size that the kernel and the device allow.", terms.block);
}

// The runtime gives its reasons in CUDA's words.
std::string in_terms(const std::string& reason, const Terms& terms) {
  return replace_all(replace_all(replace_all(reason, "shared memory", terms.shared), "block", terms.block), "thread",
                     terms.thread);
}

Findings find(const Context& context) {
  return from_faults<profile::RefusedLaunch>(
      context, [&](const profile::Fault& fault, const profile::RefusedLaunch& refusal, const Terms& terms,
                   profile::Finding& finding) {
        finding.message = fmt::format("The device refused to launch {}{}: {}. The kernel did not run.", refusal.kernel,
                                      how_often(fault), in_terms(refusal.reason, terms));
        finding.fix.text = remedy(refusal.resource, terms) + " Check the error code of every launch.";
      });
}

}  // namespace

extern const RuleDefinition refused_launch_rule = {
    Rule::refused_launch, "The device cannot hold a launch, so the kernel does not run.", find};

}  // namespace stridescope::advice
