// Misses added up, and what they cost.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "device/cpu.hpp"
#include "memory/cpu/misses.hpp"

namespace stridescope::memory {

// How many misses the code lets a core have in flight, of any kind and of those that go beyond L2. The core may allow
// fewer.
struct Parallelism {
  static constexpr double kUnlimited = 1e9;

  double near = kUnlimited, far = kUnlimited;
};

class MissCounts {
 public:
  void add(Outcome miss, std::uint64_t times) {
    by_cache_index_[outcome::cache_index(miss)] += times;
    by_tlb_index_[outcome::tlb_index(miss)] += times;
  }

  void add_scaled(const MissCounts& other, double factor);
  // Makes a share of the cold misses capacity misses, of which a share is found in the last cache.
  void recast_cold(double share, double cached_share, const device::Cpu& cpu);

  std::uint64_t total() const;
  std::uint64_t of(Cause cause) const;
  std::uint64_t prefetched() const;
  // L1 misses that a cache missed too, from 1 for L2. Demand misses leave out what was prefetched.
  std::uint64_t demand_misses(unsigned cache) const { return beyond(cache, false); }
  std::uint64_t lines_read(unsigned cache) const { return beyond(cache, false) + beyond(cache, true); }
  std::uint64_t page_walks(const device::Cpu& cpu) const;

  struct Stalls {
    std::array<double, kMissCauses> by_cause{};
    double near = 0, far = 0;  // The same cycles again: those that a hit in L2 would cost, and the rest.
    double tlb = 0;

    double total() const { return near + far + tlb; }
  };
  // In cycles.
  Stalls stalls(const device::Cpu& cpu, Parallelism parallelism) const;

 private:
  // The source counts from 0 for L2.
  std::uint64_t count(unsigned cause, bool prefetched, unsigned source) const;
  std::uint64_t with_tlb_misses(std::size_t levels) const;
  std::uint64_t beyond(unsigned cache, bool prefetched) const;

  std::array<std::uint64_t, 2 * outcome::kSources * kMissCauses> by_cache_index_{};
  std::array<std::uint64_t, 2 * outcome::kTlbResults> by_tlb_index_{};
};

// Adds each miss to its row's counts. The list grows to hold them.
void add_by_row(const Misses& misses, std::vector<MissCounts>& rows);

}  // namespace stridescope::memory
