#include <fmt/format.h>

#include <algorithm>

#include "advice/gpu_lines.hpp"
#include "advice/wording.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

std::string axis_words(const profile::ReuseAxis& axis, const ChangeInHand& in) {
  using enum profile::Axis;
  const bool cuda = in.kernel.dialect == profile::Dialect::cuda;
  switch (axis.axis) {
    case x: return fmt::format("along {}", in.terms.x);
    case y: return fmt::format("along {}", in.terms.y);
    case z: return fmt::format("along {}", in.terms.z);
    case threads_apart: return fmt::format("{} apart in {}", axis.distance, in.terms.x);
    case block_x: return cuda ? "along blockIdx.x" : "along get_group_id(0)";
    case block_y: return cuda ? "along blockIdx.y" : "along get_group_id(1)";
    default: return cuda ? "along blockIdx.z" : "along get_group_id(2)";
  }
}

std::string message_of(const profile::ReuseLoads& reuse, const ChangeInHand& in) {
  constexpr std::size_t kMostArraysNamed = 3;
  std::vector<std::string> counts, sharing;
  for (const profile::ArrayReuse& array :
       std::span(reuse.arrays).first(std::min(reuse.arrays.size(), kMostArraysNamed))) {
    counts.push_back(fmt::format("{} {} {} times", counts.empty() ? "Each element of" : "each of",
                                 counts.empty() ? array.array + " is loaded" : array.array,
                                 format_count(array.loads_per_element)));
  }
  for (const profile::ReuseAxis& axis : reuse.axes) {
    if (axis.arrays.empty()) continue;
    sharing.push_back(
        fmt::format("{}s {} load the same elements of {}", in.terms.thread, axis_words(axis, in), listed(axis.arrays)));
  }
  const bool from_shared = reuse.arrays.front().is_shared;
  return fmt::format("{}{}{}. Every load takes a turn in {}, even one that hits, while a value in a register is free.",
                     listed(counts), sharing.empty() ? "" : ": ", listed(sharing),
                     from_shared ? in.terms.shared : "L1");
}

void word(const ChangeInHand& in) {
  const auto* reuse = profile::change_as<profile::ReuseLoads>(&in.change);
  if (reuse == nullptr || reuse->arrays.empty()) return;
  in.finding.message = message_of(*reuse, in);
  std::vector<std::string> names, steps, along;
  double results = 1;
  for (const profile::ArrayReuse& array : reuse->arrays) names.push_back(array.array);
  for (const profile::ReuseAxis& axis : reuse->axes) {
    results *= axis.results;
    along.push_back(fmt::format("{} {}s {}", axis.results, in.terms.thread, axis_words(axis, in)));
  }
  if (reuse->tiles) {
    steps.push_back(fmt::format("Let each {} copy tiles of {} into {}, with {} after the copy and after its use.",
                                in.terms.block, listed(names), in.terms.shared, in.terms.barrier));
  }
  if (results > 1) {
    steps.push_back(
        fmt::format("Give each {} several results: those of {}. Load a shared element into a register once, use it for "
                    "all of them, "
                    "and launch {}.",
                    in.terms.thread, fmt::format("{}", fmt::join(along, " by ")),
                    launch_words(reuse->blocks, reuse->threads, in.terms)));
  }
  in.finding.fix.text = fmt::format("{}", fmt::join(steps, " "));
  const std::string each = fmt::format("{}x the results for each {}", results, in.terms.thread);
  in.finding.fix.replay = "with " + (results == 1 ? "tiles" : reuse->tiles ? "tiles and " + each : each);
}

Findings find(const Context& context) { return from_changes(context, Rule::repeated_loads, word); }

}  // namespace

extern const RuleDefinition repeated_loads_rule = {Rule::repeated_loads,
                                                   "Many threads load the same elements, each for a single use.", find};

}  // namespace stridescope::advice
