#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

void word(const ChangeInHand& in) {
  const profile::Metrics& metrics = in.kernel.metrics;
  in.finding.message = fmt::format(
      "This loop's length differs from {0} to {0}: the longest {1} executes {2}x the instructions of an average one, "
      "and on average {3} of {4} lanes are active. A {1} takes as long as its longest lane, and a launch as long as "
      "its longest {1}.",
      in.terms.thread, in.terms.warp, format_number(in.kernel.facts.longest_warp),
      format_number(metrics[Metric::active_lanes] / metrics[Metric::warp_instructions]), in.kernel.facts.warp_width);
  if (const auto* spread = profile::change_as<profile::SpreadLoop>(&in.change)) {
    advise_spreading(*spread, in.kernel, in.terms, in.finding.fix);
    return;
  }
  in.finding.fix.text = fmt::format(
      "Deal the work out evenly: cut long items into pieces, pair long ones with short ones, or let a {} that is done "
      "take the next item from a counter.",
      in.terms.thread);
  in.finding.fix.replay = "with the work perfectly even, which is the most that this can gain";
}

Findings find(const Context& context) { return from_changes(context, Rule::uneven_work, word); }

}  // namespace

extern const RuleDefinition uneven_work_rule = {
    Rule::uneven_work, "Some threads loop much longer than others, and the rest wait for them.", find};

}  // namespace stridescope::advice
