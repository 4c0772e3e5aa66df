#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "stridescope/kernels/array.hpp"

namespace stridescope::kernels {

/// A row-major matrix that someone else owns. `row_stride` counts elements.
template <class T>
struct MatrixView {
  T* data;
  std::size_t rows, cols, row_stride;

  template <std::same_as<const T> Constant>
  operator MatrixView<Constant>() const {
    return {data, rows, cols, row_stride};
  }
};

/// c = a b on the CPU, on the threads of the caller's oneTBB arena. Integer products are exact modulo 2^32.
/// Throws std::invalid_argument, before anything is written, if the shapes do not match, a stride is shorter than a
/// row, or `c` shares an element with `a` or `b`.
void matmul(MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b, MatrixView<std::int32_t> c);
void matmul(MatrixView<const float> a, MatrixView<const float> b, MatrixView<float> c);

/// The same for arrays of any strides, with batches and vectors as in product_shape(). `a` and `b` have one type, and
/// `c` has its product_type(). Integer sums are exact modulo the range of that type.
/// Throws std::invalid_argument, before anything is written, if the shapes or types do not match, `c` may_overlap() an
/// input, or its strides may repeat an element.
void array_matmul(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c);

}  // namespace stridescope::kernels
