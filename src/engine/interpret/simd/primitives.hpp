// The warp-wide building blocks of memory access, compiled for each instruction set and chosen at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::engine::simd {

using memory::LaneMask;

struct Pattern : memory::LanePattern {
  bool fits_narrow = false;
  bool full = false;              // Every lane is active.
  std::uint64_t offset_bits = 0;  // All offsets ORed together, to test their alignment at once.
  std::uint64_t hash = 0;
  std::uint64_t span = 0;  // From the lowest offset to the highest, capped so that sums with it cannot overflow.
  alignas(64) std::array<std::int32_t, memory::kMaxLanes> narrow{};

  bool contiguous(unsigned bytes) const { return full && shape == Shape::strided && stride == bytes; }
};

// T is the type of a lane: std::uint32_t or std::uint64_t.
template <class T>
struct LanePrimitives {
  // Whether the active lanes' addresses lie as the pattern says, from `first` on.
  bool (*matches)(const Pattern& pattern, const T* addresses, T first, unsigned width);
  // Fills in all but the id.
  void (*describe)(Pattern& pattern, const T* addresses, LaneMask lanes, unsigned width);
  void (*fill)(T* out, T value, unsigned width);
  void (*select)(T* out, LaneMask mask, const T* set, const T* clear, unsigned width);
};

enum class Shuffle : std::uint8_t { up, down, butterfly, index };

// Of 32 lanes.
struct Shuffled {
  alignas(64) std::array<std::int32_t, 32> sources;
  LaneMask inside;  // The lanes whose source lies in their segment.
};

struct Primitives {
  LanePrimitives<std::uint32_t> word;
  LanePrimitives<std::uint64_t> wide;
  // shfl's exchange of values, with its operands b and c. `out` may be `values`.
  Shuffled (*shuffle)(Shuffle mode, std::uint32_t* out, const std::uint32_t* values, const std::uint32_t* deltas,
                      const std::uint32_t* controls);

  template <class T>
  const auto& of() const {
    if constexpr (sizeof(T) == 8) {
      return wide;
    } else {
      return word;
    }
  }
};

Primitives primitives();

}  // namespace stridescope::engine::simd
