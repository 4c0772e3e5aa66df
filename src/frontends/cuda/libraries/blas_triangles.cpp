// cuBLAS's products with symmetric, Hermitian and triangular matrices, of which memory holds one triangle.
#include <optional>

#include "frontends/cuda/libraries/product.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;
using enum Form::Kind;

Form form_of(Fill stored, Form::Kind kind) {
  require_argument(stored == Fill::lower || stored == Fill::upper, "the fill mode is neither lower nor upper");
  return {stored, kind};
}

// The form that a triangular matrix has after the operation.
Form triangle_of(Fill stored, Operation op, int is_unit) {
  Form form = form_of(stored, is_unit != 0 ? unit_triangular : triangular);
  if (op != Operation::none) form.stored = stored == Fill::lower ? Fill::upper : Fill::lower;
  return form;
}

// A scalar argument. Without a pointer it is `otherwise`.
struct Factor {
  Scalar read(const BlasHandle& handle, std::string_view name) const {
    return pointer ? handle.scalar(name, *pointer, type) : Scalar(otherwise);
  }

  std::optional<In> pointer;
  cudaDataType type = CUDA_R_32F;
  double otherwise = 0;
};
constexpr Factor kZero, kOne{.otherwise = 1};

void queue_one(In given, const Product& product, const Factor& alpha, const Factor& beta) {
  const BlasHandle& handle = blas_handle(given);
  queue_products(handle.stream, {product},
                 {alpha.read(handle, "alpha"), beta.read(handle, "beta"), handle.compute_in(product.d.type)});
}

// C = alpha A B + beta C, or with B A.
void multiply(In handle, Side side, Form form, Operation op, const Factor& alpha, const Argument& a, const Matrix& b,
              const Factor& beta, const Matrix& c) {
  const int64_t order = side == Side::left ? c.rows : c.columns;
  const Matrix square = a.matrix("A", order, order, op);
  queue_one(handle, side == Side::left ? Product{square, b, c, c, form} : Product{b, square, c, c, {}, form}, alpha,
            beta);
}

// A triangle of C = alpha A B' + beta C, where ' mirrors as the form says.
void update(In handle, Form form, bool adds_mirror, const Factor& alpha, const Matrix& a, const Matrix& b,
            const Factor& beta, const Argument& c) {
  const Matrix sum = c.matrix("C", a.rows, a.rows);
  const Matrix mirror = form.kind == hermitian ? b.transposed().conjugated() : b.transposed();
  queue_one(handle, {.a = a, .b = mirror, .c = sum, .d = sum, .d_form = form, .adds_mirror = adds_mirror}, alpha, beta);
}

}  // namespace

// clang-format off
#define STRIDESCOPE_MATRIX(name, data, ...) Argument{data, kType, ld##data}.matrix(name, __VA_ARGS__)
#define STRIDESCOPE_VECTOR(data) Argument{data, kType, inc##data}.vector(#data, n)

// A Hermitian result stays so only if some of its factors are real: `Kept` gives their type.
#define STRIDESCOPE_MIRRORED(DEFINE, prefix, kind, Kept)                                                               \
  DEFINE(prefix##mv_v2, (In handle, Fill fill, Int n, In alpha, In a, Int lda, In x, Int incx, In beta, Out y, Int incy), \
    multiply(handle, Side::left, form_of(fill, kind), Operation::none, {alpha, kType}, {a, kType, lda},                \
             STRIDESCOPE_VECTOR(x), {beta, kType}, STRIDESCOPE_VECTOR(y)))                                             \
  DEFINE(prefix##mm_v2,                                                                                                \
    (In handle, Side side, Fill fill, Int m, Int n, In alpha, In a, Int lda, In b, Int ldb, In beta, Out c, Int ldc),  \
    multiply(handle, side, form_of(fill, kind), Operation::none, {alpha, kType}, {a, kType, lda},                      \
             STRIDESCOPE_MATRIX("B", b, m, n), {beta, kType}, STRIDESCOPE_MATRIX("C", c, m, n)))                       \
  DEFINE(prefix##r_v2, (In handle, Fill fill, Int n, In alpha, In x, Int incx, Out a, Int lda),                        \
    update(handle, form_of(fill, kind), false, {alpha, Kept(kType)}, STRIDESCOPE_VECTOR(x), STRIDESCOPE_VECTOR(x),     \
           kOne, {a, kType, lda}))                                                                                     \
  DEFINE(prefix##r2_v2, (In handle, Fill fill, Int n, In alpha, In x, Int incx, In y, Int incy, Out a, Int lda),       \
    update(handle, form_of(fill, kind), true, {alpha, kType}, STRIDESCOPE_VECTOR(x), STRIDESCOPE_VECTOR(y), kOne,      \
           {a, kType, lda}))                                                                                           \
  DEFINE(prefix##rk_v2, (In handle, Fill fill, Operation op, Int n, Int k, In alpha, In a, Int lda, In beta, Out c, Int ldc), \
    update(handle, form_of(fill, kind), false, {alpha, Kept(kType)}, STRIDESCOPE_MATRIX("A", a, n, k, op),             \
           STRIDESCOPE_MATRIX("A", a, n, k, op), {beta, Kept(kType)}, {c, kType, ldc}))                                \
  STRIDESCOPE_OF_TWO(DEFINE, prefix##rkx, kind, Kept, false)                                                           \
  STRIDESCOPE_OF_TWO(DEFINE, prefix##r2k_v2, kind, Kept, true)
#define STRIDESCOPE_OF_TWO(DEFINE, name, kind, Kept, adds_mirror)                                                      \
  DEFINE(name,                                                                                                         \
    (In handle, Fill fill, Operation op, Int n, Int k, In alpha, In a, Int lda, In b, Int ldb, In beta, Out c, Int ldc), \
    update(handle, form_of(fill, kind), adds_mirror, {alpha, kType}, STRIDESCOPE_MATRIX("A", a, n, k, op),             \
           STRIDESCOPE_MATRIX("B", b, n, k, op), {beta, Kept(kType)}, {c, kType, ldc}))
STRIDESCOPE_MIRRORED(STRIDESCOPE_BLAS_ALL, sy, symmetric, cudaDataType)
STRIDESCOPE_MIRRORED(STRIDESCOPE_BLAS_COMPLEX, he, hermitian, real_part_of)

STRIDESCOPE_BLAS_ALL(trmv_v2, (In handle, Fill fill, Operation op, int unit, Int n, In a, Int lda, Out x, Int incx),
  multiply(handle, Side::left, triangle_of(fill, op, unit), op, kOne, {a, kType, lda}, STRIDESCOPE_VECTOR(x), kZero,
           STRIDESCOPE_VECTOR(x)))
STRIDESCOPE_BLAS_ALL(trmm_v2,
  (In handle, Side side, Fill fill, Operation op, int unit, Int m, Int n, In alpha, In a, Int lda, In b, Int ldb, Out c, Int ldc),
  multiply(handle, side, triangle_of(fill, op, unit), op, {alpha, kType}, {a, kType, lda}, STRIDESCOPE_MATRIX("B", b, m, n),
           kZero, STRIDESCOPE_MATRIX("C", c, m, n)))
// clang-format on

}  // namespace stridescope::cuda::libraries
