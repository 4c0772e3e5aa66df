// Matrix fragments: which lane holds which element, and how tensor cores sum products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ptx/type.hpp"

namespace stridescope::engine::tensor {

struct Shape {
  std::uint8_t m = 0, n = 0, k = 0;
};

enum class Role : std::uint8_t { a, b, accumulator };

struct Position {
  unsigned row, column;
};

// A fragment tiles its matrix with 8 rows (for B, columns) to a register, four lanes to each. That is the layout that
// PTX fixes for mma; wmma leaves it open, and uses the same here. Elements past the matrix repeat it.
Position position_of(Role role, Shape shape, ptx::Type type, unsigned lane, unsigned element);

inline unsigned elements_per_register(ptx::Type type) { return type.bits() >= 32 ? 1 : 32 / type.bits(); }

// A tensor core aligns the terms of a sum to the largest exponent, and cuts each one off.
struct Accumulation {
  int aligned_bits = 25;  // Of fraction that a term keeps, at most 25.
  // A subnormal factor is not normalised, so it counts with its type's least exponent.
  int least_exponent_of_a = -126, least_exponent_of_b = -126;
  bool to_half = false;  // The sum is rounded to the nearest half, rather than cut off to single precision.
};

// c + a . b, where b's elements lie `pitch` apart.
float aligned_sum(std::span<const float> a, const float* b, std::size_t pitch, float c,
                  const Accumulation& accumulation);

}  // namespace stridescope::engine::tensor
