// Loops over single elements of strided matrices.
#pragma once

#include "matmul/batch.hpp"
#include "matmul/cpu/product.hpp"

namespace stridescope::kernels::cpu {

using detail::Strided;

/// A matrix of words as one of elements of `bytes`.
inline Strided as_strided(Output words, std::size_t bytes = sizeof(Word)) {
  return {reinterpret_cast<std::byte*>(words.data), static_cast<std::ptrdiff_t>(words.stride * sizeof(Word)),
          static_cast<std::ptrdiff_t>(bytes)};
}

/// c = a b by plain loops, for products too small or too thin to repay anything else. `k` may be zero.
void multiply_directly(const detail::StridedProduct& product);

/// Copies values of up to 32 bits into words, extending their signs if their type has one.
void load_words(const Strided& from, ElementType type, std::size_t rows, std::size_t cols, Output to);

// A 64-bit value is low + 2^32 high, where `low` is its low word taken as signed.

/// Copies the low words, and returns the fewest bits that hold every whole value with its sign.
int load_low_words(const Strided& from, std::size_t rows, std::size_t cols, Output to);
void load_high_words(const Strided& from, std::size_t rows, std::size_t cols, Output to);

/// Adds signed words, shifted left by `shift`, to 64-bit values, which start at zero unless `accumulate`.
void add_words(Input words, int shift, std::size_t rows, std::size_t cols, Output longs, bool accumulate);

/// Copies elements of 4 or 8 bytes.
void copy_elements(const Strided& from, std::size_t bytes, std::size_t rows, std::size_t cols, const Strided& to);

}  // namespace stridescope::kernels::cpu
