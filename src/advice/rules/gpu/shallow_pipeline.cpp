#include <fmt/core.h>

#include <utility>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    if (!kernel.facts.pipeline || kernel.facts.pipeline->enough_stages == 0) continue;
    const profile::PipelineFacts& pipeline = *kernel.facts.pipeline;
    profile::Finding finding{.rule = Rule::shallow_pipeline, .symbol = kernel.symbol, .where = pipeline.wait};
    finding.message =
        fmt::format("Warps wait here for copies. With {} of {}, a copy starts too late to arrive before its turn.",
                    counted(pipeline.stages, "stage"), format_bytes(pipeline.stage_bytes));
    finding.fix.text = fmt::format(
        "Use {} stages, which fit in shared memory. The model then gives {} for a launch, instead of {}.",
        pipeline.enough_stages, format_duration(pipeline.deep_ns), format_duration(kernel.facts.duration_ns));
    finding.cost_share = context.time_share(kernel.metrics) * (1 - pipeline.deep_ns / kernel.facts.duration_ns);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition shallow_pipeline_rule = {
    Rule::shallow_pipeline, "Too few stages are in flight to hide the time of a bulk copy.", find};

}  // namespace stridescope::advice
