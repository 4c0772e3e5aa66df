#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "engine/interpret/simd/primitives.hpp"

namespace stridescope::engine {

// What one instruction reads or writes on the next SM is usually what it does on this one, a fixed distance further on.
// The host's own prefetcher cannot follow so many streams.
class Lookahead {
 public:
  void prefetch(std::uint64_t quantum, const std::byte* data, const simd::Pattern& pattern) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    if (quantum != quantum_) [[unlikely]] {
      quantum_ = quantum;
      const std::uintptr_t step = address - std::exchange(first_, address);
      if (std::exchange(step_, step) == step) distance_ = step;
    }
    const auto* const lowest = reinterpret_cast<const char*>(address + pattern.lowest + distance_);
    __builtin_prefetch(lowest, 0, 2);
    __builtin_prefetch(lowest + kHostLine, 0, 2);
    if (pattern.span - 2 * kHostLine > kWidestSpan) return;
    for (std::uint64_t at = 2 * kHostLine; at <= pattern.span; at += kHostLine) __builtin_prefetch(lowest + at, 0, 2);
  }

 private:
  static constexpr std::uint64_t kHostLine = 64;
  static constexpr std::uint64_t kWidestSpan = 1024;  // A wider gather overlaps its own misses.

  std::uint64_t quantum_ = 0;
  std::uintptr_t first_ = 0, step_ = 0, distance_ = 256;
};

}  // namespace stridescope::engine
