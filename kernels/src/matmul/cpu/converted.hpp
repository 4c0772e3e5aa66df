// Products of any type and strides on one thread, through blocks that are brought into the form that the tiles read.
#pragma once

#include "matmul/batch.hpp"
#include "matmul/cpu/product.hpp"

namespace stridescope::kernels::cpu {

constexpr Format format_of(ElementType type) { return type == ElementType::float32 ? Format::float32 : Format::int32; }

/// Whether the tiles can use a matrix of `cols` elements, each of `bytes`, where it lies.
constexpr bool is_row_major(const detail::Strided& matrix, std::size_t cols, std::size_t bytes) {
  return matrix.col == static_cast<std::ptrdiff_t>(bytes) && matrix.row >= static_cast<std::ptrdiff_t>(cols * bytes);
}

inline Output words_in_place(const detail::Strided& matrix) {
  return {reinterpret_cast<Word*>(matrix.data), static_cast<std::size_t>(matrix.row) / sizeof(Word)};
}

/// No size may be zero.
void multiply_converted(const detail::StridedProduct& product);

}  // namespace stridescope::kernels::cpu
