#include <fmt/core.h>

#include <algorithm>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// The outermost cache that a good part of the misses went past, from 0 for L1.
std::size_t level_exceeded(const CpuCase& found) {
  const std::size_t levels = found.cpu.facts.cache_bytes.size();
  const double enough = found.total(Metric::l1d_capacity_misses) / 4, cold = found.total(Metric::l1d_cold_misses);
  if (levels > 0 && found.total(Metric::memory_lines) - cold > enough) return levels - 1;
  double beyond_l2 = 0;
  for (const profile::CpuLine* line : found.diagnosis.lines) beyond_l2 += line->facts.lines_beyond_l2;
  return levels > 2 && beyond_l2 - cold > enough ? 1 : 0;
}

// A few loops that each pass over all of the array.
bool has_passes_to_fuse(const CpuCase& found) {
  constexpr int kMostPasses = 4;
  const auto loops = std::ranges::count_if(found.diagnosis.stalls_by_loop, [&](const auto& entry) {
    return entry.second.stalls >= found.diagnosis.stall_cycles / (2 * kMostPasses);
  });
  return found.cpu.time.loops.empty() || (loops > 1 && loops <= kMostPasses && level_exceeded(found) > 0);
}

void advise_prefetch(const CpuCase& found, profile::Finding& finding) {
  // The addresses are worked out twice, which adds this share to the loop's work.
  constexpr double kOverhead = 0.25, kSmallestShare = 0.1;
  replay::CyclesByLoop savings;
  for (const profile::CpuLoop& loop : found.cpu.time.loops) {
    if (loop.where != found.facts().loop || loop.entries == 0) continue;
    savings[loop.where] = {.compute = -kOverhead * loop.compute_cycles,
                           .stalls = found.facts().prefetch_saving * found.line.metrics[Metric::stall_cycles]};
  }
  const double share = replay::TimeModel(found.cpu, true).share_saved(savings);
  if (share < kSmallestShare) return;
  finding.fix.text = fmt::format(
      "No address here waits for the load before it, so ask for each early: call __builtin_prefetch on the element of "
      "{} that the loop will use about 16 turns later.",
      found.line.array);
  set_speedup(finding, share);
}

// No text where no edit is known.
void advise(const CpuCase& found, bool streams, const std::string& cache, profile::Finding& finding) {
  constexpr double kSmallestPrefetchSaving = 0.3;
  std::string& text = finding.fix.text;
  if (streams) {
    if (has_passes_to_fuse(found)) {
      text = fmt::format("Fuse the passes over {}, or finish with one block that fits {} before starting the next.",
                         found.line.array, cache);
    }
  } else if (found.facts().chained) {
    text =
        "Lay the nodes out in the order in which they are visited, make them smaller, or follow several chains at "
        "once.";
  } else if (replay::is_many_small_blocks(found.line)) {
    text = "Keep these separate allocations by value in one array, in the order in which they are visited.";
  } else if (found.facts().prefetch_saving >= kSmallestPrefetchSaving && level_exceeded(found) > 0) {
    advise_prefetch(found, finding);
  }
  // Reading a large array in order is what caches are built for.
  if (streams || text.empty()) finding.severity = profile::Severity::note;
}

// Padding that ends a conflict may end the capacity misses that came of it.
double share_left_by_padding(const CpuCase& found) {
  for (const profile::Trial* trial : found.context.trials("")) {
    const profile::Change& change = trial->changes.front();
    if (trial->changes.size() != 1 || change.rule != Rule::conflict_misses || change.array != found.line.array)
      continue;
    double beyond_conflicts = change.outcome.stall_cycles_saved;
    for (const profile::CpuLine& line : found.cpu.lines)
      beyond_conflicts -= line.metrics[Metric::conflict_stall_cycles];
    return 1 - std::clamp(beyond_conflicts / found.diagnosis.stall_cycles, 0.0, 1.0);
  }
  return 1;
}

Findings find(const Context& context) {
  return cpu_findings(context, replay::CpuCause::capacity, [](const CpuCase& found, profile::Finding& finding) {
    const std::size_t level = level_exceeded(found);
    const std::string cache = fmt::format("L{}'s {}", level + 1, format_bytes(found.cache_bytes(level)));
    const double bytes = found.facts().array.bytes;
    const bool streams = found.total(Metric::l1d_prefetched_misses) > found.total(Metric::l1d_misses) / 2;
    const bool chained = found.facts().chained;
    finding.message =
        fmt::format("More data than {} is used between two uses of the same part of {}{}, which makes {} in L1. {}",
                    cache, found.line.array, bytes > 0 ? fmt::format(" ({})", format_bytes(bytes)) : "",
                    counted(found.total(Metric::l1d_capacity_misses), "miss"),
                    streams   ? "The prefetcher sees them coming, so they cost bandwidth rather than waiting."
                    : chained ? "Each address comes from the load before it, so the core waits for every one in full."
                              : "The prefetcher cannot predict them, so the core waits.");
    const double left = share_left_by_padding(found);
    finding.cost_share *= left;
    if (left >= 0.5) return advise(found, streams, cache, finding);
    finding.severity = profile::Severity::note;
    finding.message += " Most of that cost goes with the array's conflict misses.";
  });
}

}  // namespace

extern const RuleDefinition capacity_misses_rule = {
    Rule::capacity_misses, "Data is evicted before it is used again, since the cache is too small.", find};

}  // namespace stridescope::advice
