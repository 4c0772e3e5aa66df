// What tensor cores compute, for whole tiles and in vectors.
#pragma once

#include <cstdint>

#include "engine/semantics/tensor_core.hpp"

namespace stridescope::engine::simd {

// A is m by k, B is k by n and D is m by n, each stored by rows. n and k are multiples of 8, and k is at most 64.
struct TileSize {
  unsigned m = 0, n = 0, k = 0;
};

// D += A B, with each element summed as tensor::aligned_sum says. The factors have at most 12 significant bits.
void add_product(TileSize size, const float* a, const float* b, float* d, const tensor::Accumulation& accumulation);

// The same for factors that are integers of up to 8 bits.
void add_integer_product(TileSize size, const float* a, const float* b, std::int32_t* d, bool saturate);

// One mma of a warp. Each register is its 32 lanes, laid out as tensor::position_of says.
struct FragmentProduct {
  tensor::Shape shape;
  bool saturate = false;
  ptx::Type a, b, c, d;
};
void multiply_fragments(const FragmentProduct& product, const void* const* a, const void* const* b,
                        const void* const* c, void* const* d);

}  // namespace stridescope::engine::simd
