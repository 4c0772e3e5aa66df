// Which lanes of a warp have equal keys. Sectors, banks and atomics all come down to this.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::memory {

struct alignas(64) LaneWords : std::array<std::uint32_t, kMaxLanes> {};

inline constexpr LaneWords kLaneNumbers = [] {
  LaneWords numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

// Only the entries of the active lanes mean anything.
struct LaneGroups {
  LaneWords leaders;  // The first active lane that has this one's key.
  LaneWords sums;     // Of the weights of the active lanes that have it.
  LaneMask firsts;    // The lanes that lead.
  std::uint32_t largest_sum;
};

// The lanes that a loop has to cover to reach these, as whole warps of 32.
constexpr unsigned lanes_to_cover(LaneMask lanes) { return lanes >> 32 == 0 ? 32 : kMaxLanes; }

// Compares every lane with every other in vectors, which takes no branch that depends on the keys.
LaneGroups group_lanes(LaneMask lanes, const LaneWords& keys, const LaneWords& weights);
// With weights of 1.
LaneGroups group_lanes(LaneMask lanes, const LaneWords& keys);

LaneGroups group_by_address(const LanePattern& pattern);

}  // namespace stridescope::memory
