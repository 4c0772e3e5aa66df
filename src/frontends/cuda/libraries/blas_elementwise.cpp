// cuBLAS's sums, copies and reductions of vectors and matrices.
#include <algorithm>
#include <cmath>
#include <utility>

#include "frontends/cuda/libraries/blas.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;
using Type = cudaDataType;

// Double precision rounds a * x + y once, as the device's fused multiply-add does.
void with_wide_type(Type type, const auto& function) {
  is_complex(type) ? function(std::complex<double>()) : function(0.0);
}

Effort effort_of(const Matrix& matrix) {
  return {.arithmetic = is_double(matrix.type) ? Arithmetic::fp64 : Arithmetic::fp32,
          .operations = 2.0 * static_cast<double>(matrix.rows * matrix.columns)};
}

struct Term {
  Scalar factor;
  Matrix matrix;
};

void add(const BlasHandle& handle, std::vector<Term> terms, const Matrix& sum) {
  if (sum.rows == 0 || sum.columns == 0) return;
  Call call{.writes = {sum.operand()}, .effort = effort_of(sum)};
  for (const Term& term : terms) call.reads.insert(call.reads.end(), {term.factor.operand(), term.matrix.operand()});
  call.compute = [terms = std::move(terms), sum] {
    with_wide_type(sum.type, [&]<class T>(T) {
      std::vector<T> total(static_cast<std::size_t>(sum.rows * sum.columns));
      for (const Term& term : terms) {
        const T factor = narrowed_to<T>(term.factor.get());
        if (factor != T()) term.matrix.expect_written();
        const std::vector<T> values = load<T>(term.matrix);
        const bool is_first = &term == terms.data();
        for (std::size_t i = 0; i < total.size(); ++i)
          total[i] = is_first ? factor * values[i] : total[i] + factor * values[i];
      }
      store(sum, total);
    });
  };
  queue(handle.stream, std::move(call));
}

void axpy(In given, In alpha, Type alpha_type, const Matrix& x, const Matrix& y) {
  const BlasHandle& handle = blas_handle(given);
  add(handle, {{handle.scalar("alpha", alpha, alpha_type), x}, {{1}, y}}, y);
}

void scale(In given, In alpha, Type alpha_type, const Matrix& x) {
  const BlasHandle& handle = blas_handle(given);
  if (x.row_step > 0) add(handle, {{handle.scalar("alpha", alpha, alpha_type), x}}, x);
}

void geam(In given, In alpha, const Matrix& a, In beta, const Matrix& b, const Matrix& c) {
  const BlasHandle& handle = blas_handle(given);
  std::vector<Term> terms = {{handle.scalar("alpha", alpha, c.type), a}, {handle.scalar("beta", beta, c.type), b}};
  std::erase_if(terms, [](const Term& term) { return term.factor.is_known_zero(); });
  add(handle, std::move(terms), c);
}

// Applies a function to each pair of elements, and stores the operands that it may change.
template <class Function>
void update_pairs(In handle, const Matrix& x, const Matrix& y, const Matrix* new_x, const Matrix& new_y,
                  Function function, const std::vector<Operand>& scalars = {}) {
  if (y.rows == 0 || y.columns == 0) return;
  Call call{.reads = scalars, .writes = {new_y.operand()}, .effort = effort_of(y)};
  call.reads.insert(call.reads.end(), {x.operand(), y.operand()});
  if (new_x != nullptr) call.writes.push_back(new_x->operand());
  call.compute = [=, stores_x = new_x != nullptr] {
    with_wide_type(y.type, [&]<class T>(T) {
      std::vector<T> first = load<T>(x), second = load<T>(y);
      function(first, second);
      if (stores_x) store(x, first);
      store(new_y, second);
    });
  };
  queue(blas_handle(handle).stream, std::move(call));
}

void swap(In handle, const Matrix& x, const Matrix& y) {
  update_pairs(handle, x, y, &x, y, [](auto& first, auto& second) { first.swap(second); });
}

void rotate(In handle, const Matrix& x, const Matrix& y, In cosine, In sine) {
  const Scalar c = blas_handle(handle).scalar("c", cosine, x.type), s = blas_handle(handle).scalar("s", sine, x.type);
  const auto turn = [=](auto& first, auto& second) {
    const double cos = c.get().real(), sin = s.get().real();
    for (std::size_t i = 0; i < first.size(); ++i)
      second[i] = cos * second[i] - sin * std::exchange(first[i], cos * first[i] + sin * second[i]);
  };
  update_pairs(handle, x, y, &x, y, turn, {c.operand(), s.operand()});
}

void dgmm(In handle, Side side, const Matrix& a, const Matrix& diagonal, const Matrix& c) {
  Matrix spread = diagonal;
  spread.columns = side == Side::left ? a.columns : a.rows;
  update_pairs(handle, side == Side::left ? spread : spread.transposed(), a, nullptr, c, [](auto& first, auto& second) {
    for (std::size_t i = 0; i < first.size(); ++i) second[i] *= first[i];
  });
}

enum class Reduction : std::uint8_t { norm, absolute_sum, largest, smallest };

template <class T>
double reduced(Reduction reduction, const std::vector<T>& values) {
  const auto size = [](T value) { return std::abs(std::real(value)) + std::abs(std::imag(value)); };
  if (values.empty()) return 0;
  if (reduction == Reduction::largest || reduction == Reduction::smallest) {
    const auto found = reduction == Reduction::largest ? std::ranges::max_element(values, {}, size)
                                                       : std::ranges::min_element(values, {}, size);
    return static_cast<double>(found - values.begin() + 1);
  }
  long double total = 0;  // Its range holds the square of any double.
  for (const T value : values) {
    const long double real = std::real(value), imaginary = std::imag(value);
    total += reduction == Reduction::norm ? real * real + imaginary * imaginary : size(value);
  }
  return static_cast<double>(reduction == Reduction::norm ? std::sqrt(total) : total);
}

void reduce(In given, Reduction reduction, Matrix x, Out place, Type type) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix result = handle.scalar_at("result", place, type);
  if (x.row_step <= 0) x.rows = 0;
  Call call{.reads = {x.operand()},
            .writes = {result.operand()},
            .effort = effort_of(x),
            .returns_to_host = result.is_on_host};
  call.effort.kernels = 2;
  call.compute = [=] {
    x.expect_written();
    with_wide_type(x.type, [&]<class T>(T) { store(result, std::vector{reduced(reduction, load<T>(x))}); });
  };
  queue(handle.stream, std::move(call));
}

template <class Int>
constexpr Type kIndexType = sizeof(Int) == 4 ? CUDA_R_32I : CUDA_R_64I;

}  // namespace

// clang-format off
#define STRIDESCOPE_X(type) Matrix::vector("x", x, type, n, incx)
#define STRIDESCOPE_Y(type) Matrix::vector("y", y, type, n, incy)

STRIDESCOPE_BLAS_ALL(axpy_v2, (In handle, Int n, In alpha, In x, Int incx, Out y, Int incy),
  axpy(handle, alpha, kType, STRIDESCOPE_X(kType), STRIDESCOPE_Y(kType)))
STRIDESCOPE_BLAS(AxpyEx, CUDA_R_32F, (In handle, Int n, In alpha, Type ta, In x, Type tx, Int incx, Out y, Type ty, Int incy),
  axpy(handle, alpha, ta, STRIDESCOPE_X(tx), STRIDESCOPE_Y(ty)))
STRIDESCOPE_BLAS_ALL(scal_v2, (In handle, Int n, In alpha, Out x, Int incx), scale(handle, alpha, kType, STRIDESCOPE_X(kType)))
STRIDESCOPE_BLAS(Csscal_v2, CUDA_C_32F, (In handle, Int n, In alpha, Out x, Int incx),
  scale(handle, alpha, CUDA_R_32F, STRIDESCOPE_X(kType)))
STRIDESCOPE_BLAS(Zdscal_v2, CUDA_C_64F, (In handle, Int n, In alpha, Out x, Int incx),
  scale(handle, alpha, CUDA_R_64F, STRIDESCOPE_X(kType)))
STRIDESCOPE_BLAS(ScalEx, CUDA_R_32F, (In handle, Int n, In alpha, Type ta, Out x, Type tx, Int incx),
  scale(handle, alpha, ta, STRIDESCOPE_X(tx)))
STRIDESCOPE_BLAS_ALL(copy_v2, (In handle, Int n, In x, Int incx, Out y, Int incy),
  add(blas_handle(handle), {{{1}, STRIDESCOPE_X(kType)}}, STRIDESCOPE_Y(kType)))
STRIDESCOPE_BLAS_ALL(swap_v2, (In handle, Int n, Out x, Int incx, Out y, Int incy),
  swap(handle, STRIDESCOPE_X(kType), STRIDESCOPE_Y(kType)))
STRIDESCOPE_BLAS_REAL(rot_v2, (In handle, Int n, Out x, Int incx, Out y, Int incy, In c, In s),
  rotate(handle, STRIDESCOPE_X(kType), STRIDESCOPE_Y(kType), c, s))
STRIDESCOPE_BLAS_ALL(geam,
  (In handle, Operation op_a, Operation op_b, Int m, Int n, In alpha, In a, Int lda, In beta, In b, Int ldb, Out c, Int ldc),
  geam(handle, alpha, operated(op_a, "A", a, kType, m, n, lda), beta, operated(op_b, "B", b, kType, m, n, ldb),
       operated(Operation::none, "C", c, kType, m, n, ldc)))
STRIDESCOPE_BLAS_ALL(dgmm, (In handle, Side side, Int m, Int n, In a, Int lda, In x, Int incx, Out c, Int ldc),
  dgmm(handle, side, operated(Operation::none, "A", a, kType, m, n, lda),
       Matrix::vector("x", x, kType, side == Side::left ? m : n, incx), operated(Operation::none, "C", c, kType, m, n, ldc)))

#define STRIDESCOPE_REDUCTION(name, type, reduction, result_type)           \
  STRIDESCOPE_BLAS(name, type, (In handle, Int n, In x, Int incx, Out result), \
    reduce(handle, Reduction::reduction, STRIDESCOPE_X(kType), result, result_type))
#define STRIDESCOPE_REDUCTIONS(prefix, letter, type)                                \
  STRIDESCOPE_REDUCTION(prefix##nrm2_v2, type, norm, real_part_of(kType))          \
  STRIDESCOPE_REDUCTION(prefix##asum_v2, type, absolute_sum, real_part_of(kType))  \
  STRIDESCOPE_REDUCTION(I##letter##amax_v2, type, largest, kIndexType<Int>)        \
  STRIDESCOPE_REDUCTION(I##letter##amin_v2, type, smallest, kIndexType<Int>)
STRIDESCOPE_REDUCTIONS(S, s, CUDA_R_32F)
STRIDESCOPE_REDUCTIONS(D, d, CUDA_R_64F)
STRIDESCOPE_REDUCTIONS(Sc, c, CUDA_C_32F)
STRIDESCOPE_REDUCTIONS(Dz, z, CUDA_C_64F)
STRIDESCOPE_BLAS(Nrm2Ex, CUDA_R_32F, (In handle, Int n, In x, Type tx, Int incx, Out result, Type type),
  reduce(handle, Reduction::norm, STRIDESCOPE_X(tx), result, type))
// clang-format on

}  // namespace stridescope::cuda::libraries
