// The CPU's entry points: chooses between the operands where they lie and converted blocks, and deals out a batch.
#include "stridescope/kernels/matmul.hpp"

#include <cstdlib>

#include "matmul/cpu/blocked.hpp"
#include "matmul/cpu/converted.hpp"
#include "matmul/cpu/elements.hpp"
#include "matmul/cpu/threads.hpp"
#include "matmul/operands.hpp"

namespace stridescope::kernels {
namespace cpu {
namespace {

using detail::StridedProduct;

// Up to these sizes a product does not repay a vector, and then the choice of a method.
constexpr std::size_t kTiny = 2, kSmall = 40;

[[gnu::always_inline]] inline void multiply_in_place(const Product& product, Format format, bool on_threads) {
  if (std::max({product.m, product.k, product.n}) <= kSmall) return multiply_blocked(product, {format});
  multiply_on_threads(product, format, on_threads ? useful_threads(product.m, product.k, product.n) : 1);
}

template <class T>
void multiply_tiny(const MatrixView<const T>& a, const MatrixView<const T>& b, const MatrixView<T>& c) {
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint32_t, T>;
  for (std::size_t row = 0; row < std::min(c.rows, kTiny); ++row) {
    for (std::size_t col = 0; col < std::min(c.cols, kTiny); ++col) {
      Sum sum = 0;
      for (std::size_t term = 0; term < std::min(a.cols, kTiny); ++term)
        sum +=
            static_cast<Sum>(a.data[row * a.row_stride + term]) * static_cast<Sum>(b.data[term * b.row_stride + col]);
      c.data[row * c.row_stride + col] = static_cast<T>(sum);
    }
  }
}

template <class T>
[[gnu::always_inline]] inline void multiply(const MatrixView<const T>& a, const MatrixView<const T>& b,
                                            const MatrixView<T>& c, ElementType type) {
  detail::check_operands(a, b, c);
  if (std::max({c.rows, a.cols, c.cols}) <= kTiny) return multiply_tiny(a, b, c);
  if (c.rows == 0 || c.cols == 0) return;
  if (a.cols == 0) return multiply_directly({{}, {}, detail::strided(c), c.rows, 0, c.cols, type});
  multiply_in_place({{reinterpret_cast<const Word*>(a.data), a.row_stride},
                     {reinterpret_cast<const Word*>(b.data), b.row_stride},
                     {reinterpret_cast<Word*>(c.data), c.row_stride},
                     a.rows,
                     a.cols,
                     b.cols},
                    format_of(type), true);
}

/// A vector's other stride is free, so it gets the one that makes it row-major if anything can.
Strided as_row_major(Strided matrix, std::size_t rows, std::size_t cols, std::size_t bytes) {
  if (cols == 1) matrix.col = static_cast<std::ptrdiff_t>(bytes);
  if (rows == 1) matrix.row = static_cast<std::ptrdiff_t>(cols * bytes);
  return matrix;
}

struct Orientation {
  StridedProduct product;
  double copied = 0;  // The elements that do not lie in rows.

  explicit Orientation(const StridedProduct& p) : product(p) {
    const auto place = [&](Strided& matrix, std::size_t rows, std::size_t cols, ElementType type) {
      matrix = as_row_major(matrix, rows, cols, size_of(type));
      if (!is_row_major(matrix, cols, size_of(type))) copied += static_cast<double>(rows * cols);
    };
    place(product.a, p.m, p.k, p.type), place(product.b, p.k, p.n, p.type),
        place(product.c, p.m, p.n, product_type(p.type));
  }
};

/// The product or that of the transposes, whichever has less to rearrange.
Orientation orient(const StridedProduct& product) {
  const Orientation given(product);
  if (given.copied == 0) return given;
  const Orientation transposed(product.transposed());
  return transposed.copied < given.copied ? transposed : given;
}

void multiply(const StridedProduct& product, bool on_threads) {
  if (product.k == 0 || std::max({product.m, product.k, product.n}) <= kTiny) return multiply_directly(product);
  const Orientation best = orient(product);
  const StridedProduct& p = best.product;
  if (best.copied == 0 && size_of(p.type) == sizeof(Word)) {
    return multiply_in_place({words_in_place(p.a), words_in_place(p.b), words_in_place(p.c), p.m, p.k, p.n},
                             format_of(p.type), on_threads);
  }
  const std::size_t threads = on_threads ? useful_threads(p.m, p.k, p.n) : 1;
  if (threads == 1) return multiply_converted(p);
  for_each_rectangle(p.m, p.k, p.n, threads, [&](Range rows, Range cols) {
    multiply_converted({p.a.at(rows.begin, 0), p.b.at(0, cols.begin), p.c.at(rows.begin, cols.begin), rows.size(), p.k,
                        cols.size(), p.type});
  });
}

void multiply(const detail::Batch& batch) {
  const StridedProduct& first = batch.first;
  const std::size_t threads =
      batch.count > 1 ? std::min(batch.count, useful_threads(first.m, first.k, first.n, batch.count)) : 1;
  // Whole products go to the threads while each gets as many. Those left over share the threads, if they are large.
  const std::size_t shared = useful_threads(first.m, first.k, first.n);
  const std::size_t dealt =
      threads == 1 || shared > threads ? 0 : batch.count - (shared > 1 ? batch.count % threads : 0);
  if (dealt > 0) {
    run_in_parallel(threads, [&](std::size_t thread) {
      const Range own = part_of(dealt, 1, threads, thread);
      for (std::size_t index = own.begin; index < own.end; ++index) multiply(batch[index], false);
    });
  }
  for (std::size_t index = dealt; index < batch.count; ++index) multiply(batch[index], shared > 1);
}

}  // namespace
}  // namespace cpu

void matmul(MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b, MatrixView<std::int32_t> c) {
  cpu::multiply(a, b, c, ElementType::int32);
}

void matmul(MatrixView<const float> a, MatrixView<const float> b, MatrixView<float> c) {
  cpu::multiply(a, b, c, ElementType::float32);
}

void array_matmul(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c) {
  cpu::multiply(detail::plan_batch(a, b, c));
}

}  // namespace stridescope::kernels
