// cuBLAS's triangular solves and batched factorisations.
#include <algorithm>
#include <utility>

#include "frontends/cuda/libraries/host_blas.hpp"
#include "frontends/cuda/libraries/product.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;

void with_type(cudaDataType type, const auto& function) {
  with_number_type(is_double(type), is_complex(type), function);
}

Effort effort_of(const Matrix& square, double sides, std::size_t batch) {
  const auto order = static_cast<double>(square.rows);
  return product_effort(is_double(square.type) ? Arithmetic::fp64 : Arithmetic::fp32, order, sides, order / 2,
                        static_cast<double>(batch));
}

// The matrices that a table points to, each like `shape`, whose address is the table's. Adds them to the operands.
std::vector<Matrix> batch_of(const BlasHandle& handle, const Matrix& shape, int64_t count, Call& call,
                             bool is_written) {
  std::vector<Matrix> matrices;
  call.reads.push_back(pointer_table(shape.name, pointer_to(shape.address), count));
  for (const In pointer : pointers_in(handle.stream, call.reads.back())) {
    matrices.emplace_back(shape).address = address_of(pointer);
    (is_written ? call.writes : call.reads).push_back(matrices.back().operand());
  }
  return matrices;
}

// With a count, the two addresses are those of tables.
void solve(In given, Side side, Fill fill, Operation op, bool unit, In alpha, Matrix a, Matrix b,
           std::optional<int64_t> count = {}) {
  const BlasHandle& handle = blas_handle(given);
  const Scalar factor = alpha == nullptr ? Scalar(1) : handle.scalar("alpha", alpha, b.type);
  // x A = b is the transpose of a system that has A on the left.
  const bool is_upper = (fill == Fill::upper) == ((op == Operation::none) == (side == Side::left));
  if (side == Side::right) a = a.transposed();
  if (side == Side::right) b = b.transposed();
  Call call{.reads = {factor.operand()}};
  const std::vector<Matrix> triangles = count ? batch_of(handle, a, *count, call, false) : std::vector{a};
  const std::vector<Matrix> sides = count ? batch_of(handle, b, *count, call, true) : std::vector{b};
  if (!count) call = {.reads = {factor.operand(), a.operand(), b.operand()}, .writes = {b.operand()}};
  call.effort = effort_of(a, static_cast<double>(b.columns), sides.size());
  call.compute = [=] {
    with_type(b.type, [&]<class T>(T) {
      for (std::size_t i = 0; i < sides.size(); ++i) {
        std::vector<T> x = load<T>(sides[i]);
        const T scale = narrowed_to<T>(factor.get());
        for (T& value : x) value *= scale;
        host::solve_triangle(is_upper, unit, static_cast<int>(b.rows), static_cast<int>(b.columns),
                             load<T>(triangles[i]), x);
        store(sides[i], x);
      }
    });
  };
  queue(handle.stream, std::move(call));
}

// Empty where the program gives none.
Matrix pivots_at(In data, int64_t order, int64_t count) {
  return Matrix::by_columns("PivotArray", data, CUDA_R_32I, order, data == nullptr ? 0 : count, order);
}

Matrix infos_at(In data, int64_t count) {
  return Matrix::vector("infoArray", data, CUDA_R_32I, data == nullptr ? 0 : count, 1);
}

template <class T>
std::vector<T> identity(int64_t order) {
  std::vector<T> elements(order * order);
  for (int64_t i = 0; i < order; ++i) elements[i * order + i] = 1;
  return elements;
}

void factorise(In given, const Matrix& shape, Out pivot_data, Out info_data, int64_t count) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix pivots = pivots_at(pivot_data, shape.rows, count), infos = infos_at(info_data, count);
  Call call{.writes = {pivots.operand(), infos.operand()},
            .effort = effort_of(shape, static_cast<double>(shape.rows) * 2 / 3, count)};
  const std::vector<Matrix> matrices = batch_of(handle, shape, count, call, true);
  call.compute = [=] {
    with_type(shape.type, [&]<class T>(T) {
      std::vector<double> all_pivots, all_infos;
      for (const Matrix& matrix : matrices) {
        std::vector<T> values = load<T>(matrix);
        std::vector<int> order;
        const auto n = static_cast<int>(shape.rows);
        all_infos.push_back(pivot_data == nullptr ? host::factor_without_pivots(n, values)
                                                  : host::factor(n, values, order));
        all_pivots.insert(all_pivots.end(), order.begin(), order.end());
        store(matrix, values);
      }
      store(pivots, all_pivots);
      store(infos, all_infos);
    });
  };
  queue(handle.stream, std::move(call));
}

// With `info_data`, the right-hand sides are the identity, and each matrix's first zero pivot goes there.
void solve_factored(In given, Operation op, const Matrix& a, In pivot_data, const Matrix& b, Out info_data,
                    int64_t count) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix pivots = pivots_at(pivot_data, a.rows, count), infos = infos_at(info_data, count);
  Call call{.reads = {pivots.operand()},
            .writes = {infos.operand()},
            .effort = effort_of(a, 2.0 * static_cast<double>(b.columns), count)};
  const std::vector<Matrix> factors = batch_of(handle, a, count, call, false),
                            sides = batch_of(handle, b, count, call, true);
  call.compute = [=] {
    with_type(a.type, [&]<class T>(T) {
      const std::vector<double> all_pivots = load<double>(pivots);
      std::vector<double> all_infos(factors.size());
      const auto n = static_cast<int>(a.rows);
      for (int64_t i = 0; i < count; ++i) {
        const std::vector<T> lu = load<T>(factors[i]);
        std::vector<T> x = info_data == nullptr ? load<T>(sides[i]) : identity<T>(n);
        for (int64_t j = n - 1; info_data != nullptr && j >= 0; --j) {
          if (lu[j * n + j] == T()) all_infos[i] = static_cast<double>(j + 1);
        }
        std::vector<int> order(n);
        for (int j = 0; j < n; ++j)
          order[j] = pivot_data == nullptr ? j + 1 : std::clamp(static_cast<int>(all_pivots[i * n + j]), 1, n);
        host::solve_factored("NTC"[static_cast<int>(op) % 3], n, static_cast<int>(b.columns), lu, order, x);
        store(sides[i], x);
      }
      store(infos, all_infos);
    });
  };
  queue(handle.stream, std::move(call));
}

// For each pair of matrices from two tables, `step` changes their dense copies and returns an `info`.
void for_each_pair(In given, const Matrix& a, bool changes_a, const Matrix& b, Out info_data, int64_t count,
                   double sides, const auto& step) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix infos = infos_at(info_data, count);
  Call call{.writes = {infos.operand()}, .effort = effort_of(a, sides, count)};
  const std::vector<Matrix> firsts = batch_of(handle, a, count, call, changes_a),
                            seconds = batch_of(handle, b, count, call, true);
  call.compute = [=] {
    with_type(a.type, [&]<class T>(T) {
      std::vector<double> all_infos;
      for (int64_t i = 0; i < count; ++i) {
        std::vector<T> first = load<T>(firsts[i]), second = load<T>(seconds[i]);
        all_infos.push_back(step(first, second));
        if (changes_a) store(firsts[i], first);
        store(seconds[i], second);
      }
      store(infos, all_infos);
    });
  };
  queue(handle.stream, std::move(call));
}

void invert(In handle, const Matrix& a, const Matrix& inverse, Out infos, int64_t count) {
  const auto n = static_cast<int>(a.rows);
  require_argument(n <= 32, "the matrices have more than 32 rows");
  for_each_pair(handle, a, false, inverse, infos, count, 2.0 * n, [n]<class T>(std::vector<T>& lu, std::vector<T>& x) {
    std::vector<int> pivots;
    const int info = host::factor(n, lu, pivots);
    host::solve_factored('N', n, n, lu, pivots, x = identity<T>(n));
    return info;
  });
}

void factorise_qr(In handle, const Matrix& a, In factor_table, int64_t count) {
  const auto m = static_cast<int>(a.rows), n = static_cast<int>(a.columns);
  for_each_pair(handle, a, true, Matrix::vector("TauArray", factor_table, a.type, std::min(m, n), 1), nullptr, count,
                2.0 * n * n / std::max(m, 1), [=](auto& qr, auto& factors) {
                  factors = host::factor_qr(m, n, qr);
                  return 0;
                });
}

void least_squares(In handle, Operation op, const Matrix& a, const Matrix& c, Out infos, int64_t count) {
  const auto m = static_cast<int>(a.rows), n = static_cast<int>(a.columns), sides = static_cast<int>(c.columns);
  if (op != Operation::none || m < n) throw Failed{kNotSupported, "A is transposed, or has fewer rows than columns"};
  for_each_pair(handle, a, true, c, infos, count, 2.0 * n * (n + 2 * sides) / std::max(m, 1),
                [=](auto& qr, auto& x) { return host::least_squares(m, n, sides, qr, x); });
}

Matrix square(Operation op, std::string_view name, In data, cudaDataType type, int64_t order, int64_t leading) {
  return operated(op, name, data, type, order, order, leading);
}

constexpr Operation kAsItIs = Operation::none;

}  // namespace

// clang-format off
#define STRIDESCOPE_TRIANGLE In handle, Side side, Fill fill, Operation op, int unit, Int m, Int n, In alpha, In a, Int lda, Out b, Int ldb
#define STRIDESCOPE_SYSTEM handle, side, fill, op, unit != 0, alpha, square(op, "A", a, kType, side == Side::left ? m : n, lda), \
  operated(kAsItIs, "B", b, kType, m, n, ldb)
STRIDESCOPE_BLAS_ALL(trsm_v2, (STRIDESCOPE_TRIANGLE), solve(STRIDESCOPE_SYSTEM))
STRIDESCOPE_BLAS_ALL(trsmBatched, (STRIDESCOPE_TRIANGLE, Int count), solve(STRIDESCOPE_SYSTEM, count))
STRIDESCOPE_BLAS_ALL(trsv_v2, (In handle, Fill fill, Operation op, int unit, Int n, In a, Int lda, Out x, Int incx),
  solve(handle, Side::left, fill, op, unit != 0, nullptr, square(op, "A", a, kType, n, lda), Matrix::vector("x", x, kType, n, incx)))
STRIDESCOPE_BLAS_ALL(getrfBatched, (In handle, Int n, In a, Int lda, Out pivots, Out infos, Int count),
  factorise(handle, square(kAsItIs, "A", a, kType, n, lda), pivots, infos, count))
STRIDESCOPE_BLAS_ALL(getriBatched, (In handle, Int n, In a, Int lda, In pivots, In c, Int ldc, Out infos, Int count),
  solve_factored(handle, kAsItIs, square(kAsItIs, "A", a, kType, n, lda), pivots, square(kAsItIs, "C", c, kType, n, ldc), infos, count))
STRIDESCOPE_BLAS_ALL(getrsBatched,
  (In handle, Operation op, Int n, Int sides, In a, Int lda, In pivots, In b, Int ldb, int* info, Int count),
  solve_factored(handle, op, square(kAsItIs, "A", a, kType, n, lda), pivots, operated(kAsItIs, "B", b, kType, n, sides, ldb), nullptr, count);
  set_optional(info, 0))
STRIDESCOPE_BLAS_ALL(matinvBatched, (In handle, Int n, In a, Int lda, In c, Int ldc, Out infos, Int count),
  invert(handle, square(kAsItIs, "A", a, kType, n, lda), square(kAsItIs, "Ainv", c, kType, n, ldc), infos, count))
STRIDESCOPE_BLAS_ALL(geqrfBatched, (In handle, Int m, Int n, In a, Int lda, In factors, int* info, Int count),
  factorise_qr(handle, operated(kAsItIs, "A", a, kType, m, n, lda), factors, count);
  set_optional(info, 0))
STRIDESCOPE_BLAS_ALL(gelsBatched,
  (In handle, Operation op, Int m, Int n, Int sides, In a, Int lda, In c, Int ldc, int* info, Out infos, Int count),
  least_squares(handle, op, operated(kAsItIs, "A", a, kType, m, n, lda), operated(kAsItIs, "C", c, kType, m, sides, ldc), infos, count);
  set_optional(info, 0))
// clang-format on

}  // namespace stridescope::cuda::libraries
