#pragma once

#include <array>
#include <cstdint>

namespace stridescope::memory {

inline constexpr unsigned kMaxLanes = 64;
using LaneMask = std::uint64_t;

// Where the lanes of one warp-wide access lie relative to each other. An instruction usually repeats its pattern
// with a new base address, so whatever follows from the pattern alone can be worked out once.
struct LanePattern {
  enum class Shape : std::uint8_t {
    uniform,    // All active lanes have one address.
    strided,    // Lane l is `stride` bytes after lane l - 1.
    ascending,  // No lane lies before an earlier one.
    scattered,
  };

  // Never 0. On one host thread and within one launch, equal ids mean equal patterns.
  std::uint64_t id = 0;
  LaneMask lanes = 0;
  Shape shape = Shape::uniform;
  std::int64_t stride = 0;
  std::int64_t lowest = 0, highest = 0;
  // Bytes from the first active lane's address; 0 for inactive lanes.
  alignas(64) std::array<std::int64_t, kMaxLanes> offsets{};
};

}  // namespace stridescope::memory
