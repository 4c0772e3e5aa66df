// Gives equal lane patterns one id, so that what follows from a pattern is worked out once for all warps.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "engine/interpret/simd/primitives.hpp"

namespace stridescope::engine {

// One host thread's. A pattern's memory may later be reused for another, which then has another id.
class PatternTable {
 public:
  // Where to describe the next pattern.
  simd::Pattern& blank();

  // The pattern that has just been described, with its id.
  const simd::Pattern& intern(unsigned width);

 private:
  static constexpr std::size_t kPlaces = 1024, kNewcomers = 16;

  // Patterns that depend on data seldom come again, so a pattern gets a place only when its hash has been seen before.
  std::array<std::uint32_t, kPlaces> seen_{};
  std::array<std::unique_ptr<simd::Pattern>, kPlaces> kept_;
  std::array<std::unique_ptr<simd::Pattern>, kNewcomers> newcomers_;
  std::unique_ptr<simd::Pattern> blank_;
  std::uint64_t ids_ = 0;
};

}  // namespace stridescope::engine
