#include "memory/cpu/miss_counts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stridescope::memory {
namespace {

// No prefetcher fills L1 faster than the path from L2 allows.
constexpr double kFillBytesPerCycle = 32;

using outcome::kSources;
using outcome::kTlbResults;

unsigned index_of(unsigned cause, bool prefetched, unsigned source) {
  const unsigned terms = source * outcome::kCacheMiss + (prefetched ? outcome::kPrefetched : 0);
  return outcome::cache_index(Outcome(cause + terms));
}

}  // namespace

std::uint64_t MissCounts::count(unsigned cause, bool prefetched, unsigned source) const {
  return by_cache_index_[index_of(cause, prefetched, source)];
}

std::uint64_t MissCounts::with_tlb_misses(std::size_t levels) const {
  return by_tlb_index_[levels] + by_tlb_index_[kTlbResults + levels];
}

void MissCounts::add_scaled(const MissCounts& other, double factor) {
  const auto add = [factor](std::uint64_t own, std::uint64_t more) {
    return own + static_cast<std::uint64_t>(std::round(static_cast<double>(more) * factor));
  };
  std::ranges::transform(by_cache_index_, other.by_cache_index_, by_cache_index_.begin(), add);
  std::ranges::transform(by_tlb_index_, other.by_tlb_index_, by_tlb_index_.begin(), add);
}

void MissCounts::recast_cold(double share, double cached_share, const device::Cpu& cpu) {
  const unsigned memory = cpu.caches.size() - 1, last_cache = std::max(memory, 1U) - 1;
  for (const bool prefetched : {false, true}) {
    const auto cell = [&](Cause cause, unsigned source) -> std::uint64_t& {
      return by_cache_index_[index_of(static_cast<unsigned>(cause), prefetched, source)];
    };
    const auto moved = static_cast<std::uint64_t>(share * static_cast<double>(cell(Cause::cold, memory)));
    const auto cached = static_cast<std::uint64_t>(cached_share * static_cast<double>(moved));
    cell(Cause::cold, memory) -= moved;
    cell(Cause::capacity, last_cache) += cached;
    cell(Cause::capacity, memory) += moved - cached;
  }
}

std::uint64_t MissCounts::total() const { return std::reduce(by_cache_index_.begin(), by_cache_index_.end()); }
std::uint64_t MissCounts::prefetched() const { return beyond(0, true); }
std::uint64_t MissCounts::page_walks(const device::Cpu& cpu) const { return with_tlb_misses(cpu.tlbs.size()); }

std::uint64_t MissCounts::of(Cause cause) const {
  std::uint64_t misses = 0;
  for (const bool prefetched : {false, true}) {
    for (unsigned source = 0; source < kSources; ++source) {
      misses += count(static_cast<unsigned>(cause), prefetched, source);
    }
  }
  return misses;
}

std::uint64_t MissCounts::beyond(unsigned cache, bool prefetched) const {
  std::uint64_t misses = 0;
  for (unsigned cause = 0; cause < kMissCauses; ++cause) {
    for (unsigned source = cache; source < kSources; ++source) misses += count(cause, prefetched, source);
  }
  return misses;
}

MissCounts::Stalls MissCounts::stalls(const device::Cpu& cpu, Parallelism parallelism) const {
  const auto extra_latency = [&](std::size_t source) {
    return std::max(0.0,
                    (source < cpu.caches.size() ? cpu.caches[source].latency : cpu.memory.latency) - cpu.l1().latency);
  };
  // Little's law: with n misses in flight, each costs an nth of its latency.
  const auto cost = [&](std::size_t source, bool prefetched) {
    const double of_core = source < cpu.caches.size() ? cpu.caches[source].overlap : cpu.memory.overlap;
    const double of_code = source == 1 ? parallelism.near : parallelism.far;
    const double fill = cpu.l1().line / kFillBytesPerCycle;
    const double on_demand = std::max(extra_latency(source) / std::min(of_core, of_code), fill);
    return prefetched ? std::clamp(extra_latency(source) / cpu.prefetch.in_flight, fill, on_demand) : on_demand;
  };

  Stalls stalls;
  for (unsigned cause = 0; cause < kMissCauses; ++cause) {
    const bool sharing = cause >= static_cast<unsigned>(Cause::true_sharing);
    for (const bool prefetched : {false, true}) {
      for (unsigned source = 1; source <= kSources; ++source) {
        const auto misses = static_cast<double>(count(cause, prefetched, source - 1));
        const double each = sharing ? cpu.memory.transfer_latency : cost(source, prefetched);
        const double near = sharing ? each : std::min(each, cost(1, prefetched));
        stalls.by_cause[cause] += misses * each;
        stalls.near += misses * near;
        stalls.far += misses * (each - near);
      }
    }
  }
  double latency = 0;
  for (std::size_t level = 0; level < cpu.tlbs.size(); ++level) {
    latency += cpu.tlbs[level].miss_latency / std::min(cpu.tlbs[level].overlap, parallelism.near);
    stalls.tlb += static_cast<double>(with_tlb_misses(level + 1)) * latency;
  }
  return stalls;
}

void add_by_row(const Misses& misses, std::vector<MissCounts>& rows) {
  const auto [lines, tags, outcomes, times, core] = misses;
  std::uint32_t all_rows = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) all_rows |= tags[i].bits;
  if (const std::uint32_t most = MissTag{all_rows}.row(); most >= rows.size()) rows.resize(most + 1);
  MissCounts* const counts = rows.data();
  for (std::size_t i = 0; i < lines.size(); ++i) counts[tags[i].row()].add(outcomes[i], times);
}

}  // namespace stridescope::memory
