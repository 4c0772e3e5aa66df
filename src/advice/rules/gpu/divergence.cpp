#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// Bounds checks and the last steps of a reduction idle some lanes in nearly every kernel.
constexpr double kBusyEnough = 0.7, kLeastIdleTime = 0.1;

// A block whose size is no multiple of the warp's has idle lanes without any branch.
double lanes_in_a_warp(const profile::Kernel& kernel) {
  const auto threads = static_cast<double>(kernel.block.count());
  return threads / std::ceil(threads / std::max(1.0, kernel.facts.warp_width));
}

Findings find(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    // Loops of unequal length are that rule's to explain.
    if (std::ranges::any_of(context.trials(kernel.symbol),
                            [](const auto* trial) { return trial->changes.front().rule == Rule::uneven_work; }))
      continue;
    const double lanes = lanes_in_a_warp(kernel);
    double idle_ns = 0;
    for (const profile::Line& line : kernel.lines) {
      const double slots = lanes * line.metrics[Metric::warp_instructions];
      if (slots > 0)
        idle_ns += line.metrics[Metric::duration_ns] * std::max(0.0, 1 - line.metrics[Metric::active_lanes] / slots);
    }
    const double active = kernel.metrics[Metric::active_lanes] / kernel.metrics[Metric::warp_instructions];
    if (kernel.metrics[Metric::divergent_branches] == 0 || active >= kBusyEnough * lanes ||
        idle_ns <= kLeastIdleTime * kernel.metrics[Metric::duration_ns]) {
      continue;
    }

    const profile::Line& branch = *std::ranges::max_element(
        kernel.lines, {}, [](const auto& line) { return line.metrics[Metric::divergent_branches]; });
    const Terms& terms = terms_for(context, kernel.symbol);
    profile::Finding finding{.rule = Rule::divergence, .symbol = kernel.symbol, .where = branch.where};
    finding.cost_share = idle_ns / context.total(Metric::duration_ns);
    finding.message = fmt::format(
        "This branch splits its {0} in {1} of {2}, and on average {3} of {4} lanes are active. A {0} runs each side in "
        "turn, while the lanes of the other side idle.",
        terms.warp, format_share(branch.metrics[Metric::divergent_branches] / branch.metrics[Metric::branches]),
        counted(branch.metrics[Metric::branches], "execution"), format_number(active), format_number(lanes));
    finding.fix.text = fmt::format("Group the work so that the {}s of a {} take the same path, and loop equally long.",
                                   terms.thread, terms.warp);
    finding.fix.replay = fmt::format("with each {}'s lanes on one path, not counting the cost of grouping", terms.warp);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition divergence_rule = {Rule::divergence,
                                               "The lanes of a warp take different paths, and so take turns.", find};

}  // namespace stridescope::advice
