// cuBLAS's products of general matrices and vectors.
#include <utility>

#include "frontends/cuda/libraries/product.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;

struct Batch {
  int64_t count = 1;
  bool has_tables = false;
};

// Programs that were written for CUDA 10 name the precision by a data type.
Compute compute_of(const BlasHandle& handle, int given) {
  return given < static_cast<int>(Compute::fp16) ? handle.compute_in(static_cast<cudaDataType>(given))
                                                 : handle.compute(static_cast<Compute>(given));
}

void queue_batch(const BlasHandle& handle, const Product& first, const Factors& factors, const Argument& a,
                 const Argument& b, const Argument& c, Batch batch) {
  require_argument(batch.count >= 0, "the batch count is negative");
  std::vector<Product> products(static_cast<std::size_t>(batch.count), first);
  std::vector<Operand> tables;
  for (const auto& [member, argument] : {std::pair(&Product::a, a), {&Product::b, b}, {&Product::c, c}}) {
    const Matrix& matrix = first.*member;
    std::vector<In> pointers;
    if (batch.has_tables)
      pointers =
          pointers_in(handle.stream, tables.emplace_back(pointer_table(matrix.name, argument.data, batch.count)));
    for (int64_t i = 0; i < batch.count; ++i) {
      products[i].*member = matrix.moved_by(i * argument.stride);
      if (batch.has_tables) (products[i].*member).address += address_of(pointers[i]) - address_of(argument.data);
      products[i].d = products[i].c;
    }
  }
  queue_products(handle.stream, std::move(products), factors, std::move(tables));
}

void gemm(In given, Operation op_a, Operation op_b, int64_t m, int64_t n, int64_t k, In alpha, const Argument& a,
          const Argument& b, In beta, const Argument& c, int precision, Batch batch = {}) {
  const BlasHandle& handle = blas_handle(given);
  const Product first{a.matrix("A", m, k, op_a), b.matrix("B", k, n, op_b), c.matrix("C", m, n)};
  if (a.type != b.type) throw Failed{kNotSupported, "A and B have different types"};
  queue_batch(handle, first, factors_of(handle, alpha, beta, compute_of(handle, precision), c.type), a, b, c, batch);
}

// Each group is a batch of one shape, and the tables hold the groups one after the other.
template <class Int>
struct Groups {
  const Operation *op_a, *op_b;
  const Int *m, *n, *k, *lda, *ldb, *ldc, *sizes;
  Int count;
};

template <class Int>
void grouped_gemm(In handle, const Groups<Int>& groups, In alphas, In betas, const Argument& a, const Argument& b,
                  const Argument& c, int precision) {
  require_argument(groups.count >= 0, "the group count is negative");
  const std::uint64_t scale_bytes = bytes_of(scale_type(compute_of(blas_handle(handle), precision), c.type));
  for (int64_t i = 0, first = 0; i < groups.count; first += groups.sizes[i++]) {
    const auto scale = [&](In scales) { return pointer_to(address_of(scales) + i * scale_bytes); };
    const auto part = [&](const Argument& table, const Int* leading) {
      return Argument{static_cast<const In*>(table.data) + first, table.type, leading[i]};
    };
    gemm(handle, groups.op_a[i], groups.op_b[i], groups.m[i], groups.n[i], groups.k[i], scale(alphas),
         part(a, groups.lda), part(b, groups.ldb), scale(betas), part(c, groups.ldc), precision,
         {groups.sizes[i], true});
  }
}

void gemv(In given, Operation op, int64_t m, int64_t n, In alpha, const Argument& a, const Argument& x, In beta,
          const Argument& y, Batch batch = {}) {
  const BlasHandle& handle = blas_handle(given);
  if (op != Operation::none) std::swap(m, n);
  const Product first{a.matrix("A", m, n, op), x.vector("x", n), y.vector("y", m)};
  if (n > 0)
    queue_batch(handle, first, factors_of(handle, alpha, beta, handle.compute_in(y.type), y.type), a, x, y, batch);
}

void ger(In given, int64_t m, int64_t n, In alpha, const Argument& x, const Argument& y, const Argument& a,
         bool conjugate) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix row = y.vector("y", n).transposed(), sum = a.matrix("A", m, n);
  queue_products(handle.stream, {{x.vector("x", m), conjugate ? row.conjugated() : row, sum, sum}},
                 {handle.scalar("alpha", alpha, a.type), {1}});
}

void dot(In given, int64_t n, const Argument& x, const Argument& y, Out result, cudaDataType type, bool conjugate) {
  const BlasHandle& handle = blas_handle(given);
  const Matrix row = Matrix::vector("x", x.data, x.type, n, x.leading).transposed();
  const Matrix sum = handle.scalar_at("result", result, type);
  queue_products(handle.stream,
                 {{conjugate ? row.conjugated() : row, Matrix::vector("y", y.data, y.type, n, y.leading), sum, sum}},
                 {{1}, {0}});
}

}  // namespace

using Type = cudaDataType;
using Stride = long long;

// clang-format off
#define STRIDESCOPE_SHAPE In handle, Operation op_a, Operation op_b, Int m, Int n, Int k, In alpha
#define STRIDESCOPE_GEMM(...) gemm(handle, op_a, op_b, m, n, k, alpha, __VA_ARGS__)
#define STRIDESCOPE_GEMMS(letter, suffix, type)                                                                        \
  STRIDESCOPE_BLAS(letter##gemm##suffix, type, (STRIDESCOPE_SHAPE, In a, Int lda, In b, Int ldb, In beta, Out c, Int ldc), \
    STRIDESCOPE_GEMM({a, kType, lda}, {b, kType, ldb}, beta, {c, kType, ldc}, kType))                                  \
  STRIDESCOPE_BLAS(letter##gemmBatched, type,                                                                          \
    (STRIDESCOPE_SHAPE, In a, Int lda, In b, Int ldb, In beta, Out c, Int ldc, Int count),                             \
    STRIDESCOPE_GEMM({a, kType, lda}, {b, kType, ldb}, beta, {c, kType, ldc}, kType, {count, true}))                   \
  STRIDESCOPE_BLAS(letter##gemmStridedBatched, type,                                                                   \
    (STRIDESCOPE_SHAPE, In a, Int lda, Stride sa, In b, Int ldb, Stride sb, In beta, Out c, Int ldc, Stride sc, Int count), \
    STRIDESCOPE_GEMM({a, kType, lda, sa}, {b, kType, ldb, sb}, beta, {c, kType, ldc, sc}, kType, {count}))
STRIDESCOPE_GEMMS(H, , CUDA_R_16F)
STRIDESCOPE_GEMMS(S, _v2, CUDA_R_32F)
STRIDESCOPE_GEMMS(D, _v2, CUDA_R_64F)
STRIDESCOPE_GEMMS(C, _v2, CUDA_C_32F)
STRIDESCOPE_GEMMS(Z, _v2, CUDA_C_64F)

#define STRIDESCOPE_TYPED In a, Type ta, Int lda, In b, Type tb, Int ldb, In beta, Out c, Type tc, Int ldc
STRIDESCOPE_BLAS(SgemmEx, CUDA_R_32F, (STRIDESCOPE_SHAPE, STRIDESCOPE_TYPED),
  STRIDESCOPE_GEMM({a, ta, lda}, {b, tb, ldb}, beta, {c, tc, ldc}, kType))
STRIDESCOPE_BLAS(GemmEx, CUDA_R_32F, (STRIDESCOPE_SHAPE, STRIDESCOPE_TYPED, int compute),
  STRIDESCOPE_GEMM({a, ta, lda}, {b, tb, ldb}, beta, {c, tc, ldc}, compute))
STRIDESCOPE_BLAS(GemmBatchedEx, CUDA_R_32F, (STRIDESCOPE_SHAPE, STRIDESCOPE_TYPED, Int count, int compute),
  STRIDESCOPE_GEMM({a, ta, lda}, {b, tb, ldb}, beta, {c, tc, ldc}, compute, {count, true}))
STRIDESCOPE_BLAS(GemmStridedBatchedEx, CUDA_R_32F,
  (STRIDESCOPE_SHAPE, In a, Type ta, Int lda, Stride sa, In b, Type tb, Int ldb, Stride sb, In beta, Out c, Type tc,
   Int ldc, Stride sc, Int count, int compute),
  STRIDESCOPE_GEMM({a, ta, lda, sa}, {b, tb, ldb, sb}, beta, {c, tc, ldc, sc}, compute, {count}))

#define STRIDESCOPE_GROUPS In handle, const Operation* op_a, const Operation* op_b, const Int* m, const Int* n, const Int* k, In alpha
#define STRIDESCOPE_GROUPED(...) grouped_gemm<Int>(handle, {op_a, op_b, m, n, k, lda, ldb, ldc, sizes, count}, alpha, beta, __VA_ARGS__)
STRIDESCOPE_BLAS_REAL(gemmGroupedBatched,
  (STRIDESCOPE_GROUPS, In a, const Int* lda, In b, const Int* ldb, In beta, In c, const Int* ldc, Int count, const Int* sizes),
  STRIDESCOPE_GROUPED({a, kType}, {b, kType}, {c, kType}, kType))
STRIDESCOPE_BLAS(GemmGroupedBatchedEx, CUDA_R_32F,
  (STRIDESCOPE_GROUPS, In a, Type ta, const Int* lda, In b, Type tb, const Int* ldb, In beta, In c, Type tc,
   const Int* ldc, Int count, const Int* sizes, int compute),
  STRIDESCOPE_GROUPED({a, ta}, {b, tb}, {c, tc}, compute))

STRIDESCOPE_BLAS_ALL(gemv_v2,
  (In handle, Operation op, Int m, Int n, In alpha, In a, Int lda, In x, Int incx, In beta, Out y, Int incy),
  gemv(handle, op, m, n, alpha, {a, kType, lda}, {x, kType, incx}, beta, {y, kType, incy}))
STRIDESCOPE_BLAS_ALL(gemvBatched,
  (In handle, Operation op, Int m, Int n, In alpha, In a, Int lda, In x, Int incx, In beta, Out y, Int incy, Int count),
  gemv(handle, op, m, n, alpha, {a, kType, lda}, {x, kType, incx}, beta, {y, kType, incy}, {count, true}))
STRIDESCOPE_BLAS_ALL(gemvStridedBatched,
  (In handle, Operation op, Int m, Int n, In alpha, In a, Int lda, Stride sa, In x, Int incx, Stride sx, In beta, Out y,
   Int incy, Stride sy, Int count),
  gemv(handle, op, m, n, alpha, {a, kType, lda, sa}, {x, kType, incx, sx}, beta, {y, kType, incy, sy}, {count}))

#define STRIDESCOPE_OUTER(conjugate)                                                  \
  (In handle, Int m, Int n, In alpha, In x, Int incx, In y, Int incy, Out a, Int lda), \
  ger(handle, m, n, alpha, {x, kType, incx}, {y, kType, incy}, {a, kType, lda}, conjugate)
#define STRIDESCOPE_DOT(conjugate)                                 \
  (In handle, Int n, In x, Int incx, In y, Int incy, Out result), \
  dot(handle, n, {x, kType, incx}, {y, kType, incy}, result, kType, conjugate)
#define STRIDESCOPE_DOT_TYPED(conjugate)                                                       \
  (In handle, Int n, In x, Type tx, Int incx, In y, Type ty, Int incy, Out result, Type type), \
  dot(handle, n, {x, tx, incx}, {y, ty, incy}, result, type, conjugate)
#define STRIDESCOPE_EXPAND(macro, ...) macro(__VA_ARGS__)
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_REAL, ger_v2, STRIDESCOPE_OUTER(false))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_COMPLEX, geru_v2, STRIDESCOPE_OUTER(false))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_COMPLEX, gerc_v2, STRIDESCOPE_OUTER(true))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_REAL, dot_v2, STRIDESCOPE_DOT(false))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_COMPLEX, dotu_v2, STRIDESCOPE_DOT(false))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS_COMPLEX, dotc_v2, STRIDESCOPE_DOT(true))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS, DotEx, CUDA_R_32F, STRIDESCOPE_DOT_TYPED(false))
STRIDESCOPE_EXPAND(STRIDESCOPE_BLAS, DotcEx, CUDA_R_32F, STRIDESCOPE_DOT_TYPED(true))
// clang-format on

}  // namespace stridescope::cuda::libraries
