// A product of arrays as a batch of products of strided matrices, which is what the CPU and CUDA back ends take.
// What is constexpr is also device code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stridescope/kernels/array.hpp"
#include "stridescope/kernels/matmul.hpp"

namespace stridescope::kernels::detail {

/// Strides count bytes.
struct Strided {
  std::byte* data;
  std::ptrdiff_t row, col;

  constexpr Strided at(std::size_t r, std::size_t c) const {
    return {data + static_cast<std::ptrdiff_t>(r) * row + static_cast<std::ptrdiff_t>(c) * col, row, col};
  }
  constexpr Strided transposed() const { return {data, col, row}; }

  template <class T>
  T& element(std::size_t r, std::size_t c) const {
    return *reinterpret_cast<T*>(at(r, c).data);
  }
};

template <class T>
Strided strided(const MatrixView<T>& m) {
  return {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(m.data)),
          static_cast<std::ptrdiff_t>(m.row_stride * sizeof(T)), sizeof(T)};
}

struct BatchAxis {
  std::size_t size;
  std::ptrdiff_t a, b, c;  // Each matrix's step.
};

/// c = a b, where a is m x k and b is k x n. Both have elements of `type`, and c of its product_type.
struct StridedProduct {
  Strided a, b, c;
  std::size_t m, k, n;
  ElementType type;

  /// The same sums, as the product of the transposes.
  constexpr StridedProduct transposed() const {
    return {b.transposed(), a.transposed(), c.transposed(), n, k, m, type};
  }

  constexpr StridedProduct along(const BatchAxis& axis, std::size_t index) const {
    StridedProduct moved = *this;
    const auto steps = static_cast<std::ptrdiff_t>(index);
    moved.a.data += steps * axis.a, moved.b.data += steps * axis.b, moved.c.data += steps * axis.c;
    return moved;
  }
};

inline constexpr std::size_t kMostAxes = 64;

struct Batch {
  StridedProduct first;
  std::size_t count;  // Of products; 0 if c is empty.
  std::size_t rank;
  std::array<BatchAxis, kMostAxes> axes;  // The innermost first. Axes that step as one are merged.

  StridedProduct operator[](std::size_t index) const {
    StridedProduct product = first;
    for (std::size_t axis = 0; axis < rank; index /= axes[axis++].size)
      product = product.along(axes[axis], index % axes[axis].size);
    return product;
  }
};

/// Throws std::invalid_argument unless c = a b is a product that can be written straight into c.
Batch plan_batch(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c);

}  // namespace stridescope::kernels::detail
