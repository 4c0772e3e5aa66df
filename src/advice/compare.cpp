#include "advice/compare.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "advice/renamed_kernels.hpp"
#include "profile/fields.hpp"
#include "support/error.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;
using profile::Metrics;
using profile::Profile;

constexpr Metric kCounters[] = {Metric::warp_instructions, Metric::global_sectors,   Metric::shared_wavefronts,
                                Metric::local_sectors,     Metric::constant_replays, Metric::dram_read_bytes,
                                Metric::registers,         Metric::occupancy_pct,    Metric::l1d_misses,
                                Metric::l2_misses,         Metric::l3_misses,        Metric::tlb_misses};

bool has_costs(const Profile& profile) { return !profile.kernels.empty() || profile.cpu; }

// Why one of the runs may have done less work, which would look like a gain. Empty if neither did.
std::string why_cut_short(const Profile& before, const Profile& after) {
  for (const auto& [profile, name] : {std::pair{&before, "first"}, {&after, "second"}}) {
    if (!profile->complete || !profile->failures.empty()) {
      return fmt::format("the {} profile is of a run that was not analysed to its end", name);
    }
    if (!profile->run.unjudged.empty()) return fmt::format("in the {} run {}", name, profile->run.unjudged.front());
  }
  if (before.run.status != after.run.status) {
    return fmt::format("the program ended with status {} in the first run and {} in the second", before.run.status,
                       after.run.status);
  }
  return !has_costs(after) ? "the second profile holds no kernel and no CPU code" : "";
}

void require_same_setup(const Profile& before, const Profile& after) {
  const auto devices = [](const Profile& profile) {
    const std::string separator = profile.gpu_device && profile.cpu_device ? " with " : "";
    return profile.gpu_device.value_or("") + separator + profile.cpu_device.value_or("");
  };
  if (devices(before) != devices(after)) {
    throw Error("the profiles are for different devices, {} and {}", devices(before), devices(after));
  }
  if (before.run.overrides != after.run.overrides || before.run.cold != after.run.cold) {
    throw Error("the profiles differ in --set or --cold, so they cannot be compared");
  }
  if (before.run.gpu_digest != after.run.gpu_digest || before.run.cpu_digest != after.run.cpu_digest) {
    throw Error("the profiles are for different descriptions of {}, so they cannot be compared", devices(after));
  }
  const auto judged = [](const profile::RunInfo& run) {
    return std::tie(run.checks, run.quick, run.chosen_kernels, run.skip_launches, run.launch_count);
  };
  if (judged(before.run) != judged(after.run)) {
    throw Error(
        "the profiles differ in --no-checks, --quick, --kernel, --skip-launches or --launch-count, so they cannot be "
        "compared");
  }
}

CostChange cost_change(std::string name, const Metrics& before, const Metrics& after, Metric time, double threshold) {
  const auto moved = [&](Metric metric) {
    return std::abs(after[metric] - before[metric]) > threshold * before[metric];
  };
  CostChange change{std::move(name), {time, before[time], after[time]}};
  if (before == Metrics{} || after == Metrics{}) {
    change.trend = before == Metrics{} ? Trend::added : Trend::removed;
    return change;
  }
  if (moved(time)) change.trend = after[time] > before[time] ? Trend::worse : Trend::better;
  for (const Metric metric : kCounters) {
    if (moved(metric)) change.counters.push_back({metric, before[metric], after[metric]});
  }
  return change;
}

std::vector<CostChange> cost_changes(const Profile& before, const Profile& after, const Renamings& renamed,
                                     double threshold) {
  std::map<std::string, std::array<Metrics, 2>> kernels;
  std::array<Metrics, 2> total;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const profile::Kernel& kernel : (side == 0 ? before : after).kernels) {
      kernels[side == 0 ? later_name(renamed, kernel.name) : kernel.name][side].merge(kernel.metrics);
      total[side].add(Metric::duration_ns, kernel.metrics[Metric::duration_ns]);
    }
  }
  std::vector<CostChange> changes;
  for (const auto& [name, sides] : kernels)
    changes.push_back(cost_change(name, sides[0], sides[1], Metric::duration_ns, threshold));
  for (const auto& [earlier, later] : renamed)
    std::ranges::find(changes, later, &CostChange::name)->earlier_name = earlier;
  std::ranges::stable_sort(changes, std::ranges::greater(),
                           [](const CostChange& c) { return c.time.after - c.time.before; });
  if (kernels.size() > 1)
    changes.push_back(cost_change("all kernels", total[0], total[1], Metric::duration_ns, threshold));
  if (before.cpu && after.cpu) {
    changes.push_back(
        cost_change("CPU code", before.cpu->metrics, after.cpu->metrics, Metric::stall_cycles, threshold));
  }
  return changes;
}

// The errors and warnings of a run, under what identifies them across runs.
auto findings_by_cause(const Profile& profile, const Renamings& renamed) {
  std::map<std::string, std::string> names;
  for (const profile::Kernel& kernel : profile.kernels) names[kernel.symbol] = later_name(renamed, kernel.name);
  std::map<std::tuple<profile::Severity, std::string, std::string, profile::Rule>, std::vector<const profile::Finding*>>
      causes;
  for (const profile::Finding& finding : profile.findings) {
    if (finding.severity == profile::Severity::note) continue;
    causes[{finding.severity, names[finding.symbol], finding.array, finding.rule}].push_back(&finding);
  }
  return causes;
}

std::vector<FindingChange> finding_changes(const Profile& before, const Profile& after, const Renamings& renamed) {
  auto earlier = findings_by_cause(before, renamed);
  std::vector<FindingChange> changes;
  for (const auto& [cause, findings] : findings_by_cause(after, {})) {
    const auto known = earlier.extract(cause);
    // A second race on the same array is a new bug; a warning that spreads to a second line is the same cost.
    const bool counts = std::get<profile::Severity>(cause) == profile::Severity::error;
    const bool added = !known || (counts && findings.size() > known.mapped().size());
    changes.push_back({std::get<1>(cause), *findings.front(), added ? Trend::added : Trend::same});
  }
  for (const auto& [cause, findings] : earlier)
    changes.push_back({std::get<1>(cause), *findings.front(), Trend::removed});
  return changes;
}

}  // namespace

Comparison compare(const Profile& before, const Profile& after, const Gate& gate) {
  require_same_setup(before, after);
  const Renamings renamed = renamed_kernels(before, after);
  Comparison comparison{.findings = finding_changes(before, after, renamed)};
  if (const std::string cause = why_cut_short(before, after); cause.empty()) {
    comparison.costs = cost_changes(before, after, renamed, gate.threshold);
  } else {
    // A new bug is a verdict even so, and is often what ended the run.
    std::erase_if(comparison.findings, [](const FindingChange& change) {
      return change.trend != Trend::added || change.finding.severity != profile::Severity::error;
    });
    const bool has_baseline = before.complete && before.failures.empty();
    if (comparison.findings.empty() || !has_baseline) throw Error("{}, so the runs cannot be compared", cause);
  }
  for (const CostChange& cost : comparison.costs) {
    if (cost.trend != Trend::worse) continue;
    comparison.regressions.push_back(
        fmt::format("{} got slower by more than {}%", cost.name, format_number(100 * gate.threshold)));
  }
  for (const auto& [kernel, finding, trend] : comparison.findings) {
    if (trend != Trend::added || finding.severity > gate.severity) continue;
    comparison.regressions.push_back(fmt::format("a new {}, {}", name_of(finding.severity), name_of(finding.rule)));
  }
  return comparison;
}

}  // namespace stridescope::advice
