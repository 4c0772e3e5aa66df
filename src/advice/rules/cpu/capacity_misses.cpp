#include <fmt/core.h>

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

std::string advice_for(const CpuCase& found, bool streams, const std::string& cache) {
  if (streams) {
    return fmt::format("Fuse the passes over {}, or finish with one block that fits {} before starting the next.",
                       found.line.array, cache);
  }
  if (found.facts().chained)
    return "Lay the nodes out in the order in which they are visited, make them smaller, or follow several chains at "
           "once.";
  if (replay::is_many_small_blocks(found.line))
    return "Keep these separate allocations by value in one array, in the order in which they are visited.";
  return fmt::format("Make the elements smaller, or group the accesses so that each group stays within {}.", cache);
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
    finding.fix.text = advice_for(found, streams, cache);
    // Reading a large array in order is what caches are built for.
    if (streams) finding.severity = profile::Severity::note;
  });
}

}  // namespace

extern const RuleDefinition capacity_misses_rule = {
    Rule::capacity_misses, "Data is evicted before it is used again, since the cache is too small.", find};

}  // namespace stridescope::advice
