// The innermost loops, compiled for each instruction set.
#pragma once

#include <array>

#include "matmul/cpu/product.hpp"

namespace stridescope::kernels::cpu {

struct TileKernels {
  TileShape shape;

  /// By Format; null where this processor has no instructions that make the format pay. Needs n >= lanes.
  /// If b.stride is 0, b is as pack_b leaves it. A format with several values a word needs both operands packed.
  std::array<void (*)(const Product&), 6> multiply;

  /// For float32 and int32 where they lie. Needs n < lanes.
  std::array<void (*)(const Product&), 2> multiply_narrow;

  /// For float32 and int32, with b transposed: one dot product along k for each element. Needs k >= lanes.
  std::array<void (*)(const Product&), 2> multiply_transposed;

  /// For float32 and int32 where they lie, with one row of a. Needs whole vectors of columns.
  std::array<void (*)(const Product&), 2> multiply_row;

  /// out = x + y or x - y, in wrapping integers. `out` may be `x` or `y`.
  void (*combine)(Output out, Input x, Input y, bool subtract, std::size_t rows, std::size_t cols);

  bool has(Format format) const { return multiply[static_cast<std::size_t>(format)] != nullptr; }
  void run(Format format, const Product& block) const { multiply[static_cast<std::size_t>(format)](block); }
};

/// The kernels for the best instruction set that Highway allows.
const TileKernels& tile_kernels();

}  // namespace stridescope::kernels::cpu
