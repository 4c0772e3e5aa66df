// What follows from an access's lane pattern and alignment alone, worked out once and kept.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "analysis/gpu/cost/measure/accumulator.hpp"
#include "device/gpu.hpp"
#include "memory/gpu/coalescer.hpp"

namespace stridescope::analysis {

inline constexpr std::size_t kPatternCounts = static_cast<std::size_t>(Count::wavefronts_combined) + 1;

struct alignas(64) PatternCost {
  std::uint64_t id = 0, key = 0;
  std::array<std::uint16_t, kPatternCounts> counts{};
  std::uint64_t digest = 0;     // Of a global access's offsets. Unlike the id, it is the same on every host thread.
  std::uint32_t excess = 0;     // Above the ideal, to choose an example by.
  bool whole_sectors = false;   // Lanes are whole sectors apart, so any base in one sector touches the same ones.
  memory::Footprint footprint;  // Not of shared memory.

  std::uint16_t& operator[](Count count) { return counts[static_cast<std::size_t>(count)]; }
};

// One host thread's. It outlives launches, so that a short one has nothing to set up.
class PatternCosts {
 public:
  explicit PatternCosts(const device::Gpu& gpu) : gpu_(gpu) {}

  // Pattern ids hold for one launch.
  void forget() {
    generation_ += 1ULL << 32;
    newest_id_ = 0;
  }

  // The bits of a base that the cost depends on. Lanes that are whole sectors apart touch the same ones wherever in its
  // sector the base lies, and those whole lines apart are worked out for the line's first sector.
  static std::uint8_t significant_bits(const AccessAccumulator& row, const memory::LanePattern& pattern);

  // The result stands until the next call.
  const PatternCost& of(const AccessAccumulator& row, const engine::Access& access);

 private:
  void work_out(PatternCost& cost, const AccessAccumulator& row, const engine::Access& access) const;

  const device::Gpu& gpu_;
  std::uint64_t generation_ = 0, newest_id_ = 0;
  PatternCost newest_;  // Most irregular patterns never come again, and would only push others out of the table.
  std::array<std::unique_ptr<PatternCost>, 1024> table_;
};

}  // namespace stridescope::analysis
