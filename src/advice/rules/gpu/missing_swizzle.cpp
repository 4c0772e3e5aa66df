#include <fmt/core.h>

#include <utility>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kLeastGain = 1.05;

Findings find(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    if (!kernel.facts.pipeline) continue;
    const profile::PipelineFacts& pipeline = *kernel.facts.pipeline;
    if (pipeline.row_bytes == 0 || pipeline.wide_rows_ns * kLeastGain > kernel.facts.duration_ns) continue;
    profile::Finding finding{.rule = Rule::missing_swizzle, .symbol = kernel.symbol, .where = pipeline.copy};
    finding.message = fmt::format(
        "This tensor copy moves rows of {} bytes, {}. The copy engine and L2 take as long for each as for a row of "
        "128.",
        pipeline.row_bytes, pipeline.is_swizzled ? "which is all that its swizzle allows" : "with no swizzle");
    finding.fix.text = fmt::format(
        "Make the box 128 bytes wide, with CU_TENSOR_MAP_SWIZZLE_128B in the map and the same swizzle where the tile "
        "is read. The model then gives {} for a launch, instead of {}.",
        format_duration(pipeline.wide_rows_ns), format_duration(kernel.facts.duration_ns));
    finding.cost_share = context.time_share(kernel.metrics) * (1 - pipeline.wide_rows_ns / kernel.facts.duration_ns);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition missing_swizzle_rule = {
    Rule::missing_swizzle, "A tensor copy moves narrow rows, for want of a wide swizzle.", find};

}  // namespace stridescope::advice
