// cuBLAS's handles, settings and copies.
#include "frontends/cuda/libraries/blas.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda::libraries {
namespace {

constexpr int kVersion = 130000;
constexpr int kTensorOpMath = 1, kTf32Math = 3, kMathModeMask = 15;

struct StatusText {
  int status;
  const char *name, *meaning;
};
constexpr StatusText kStatusTexts[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "the operation completed successfully"},
    {kNotInitialized, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {kInvalidValue, "CUBLAS_STATUS_INVALID_VALUE", "an unsupported value or parameter was passed to the function"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH", "the function requires an architectural feature absent from the device"},
    {kMappingError, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {kExecutionFailed, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {kNotSupported, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
};

const StatusText& text_of(int status) {
  return *std::ranges::find(std::begin(kStatusTexts), std::end(kStatusTexts) - 1, status, &StatusText::status);
}

template <class T>
T& result(T* pointer) {
  require_argument(pointer != nullptr, "the result's pointer is null");
  return *pointer;
}

// A vector is copied as a matrix of one row.
void copy_matrix(std::int64_t rows, std::int64_t columns, std::int64_t element, In from, std::int64_t from_leading,
                 Out to, std::int64_t to_leading, const cudaStream_t* stream) {
  require_argument(rows >= 0 && columns >= 0 && element > 0 && from_leading > 0 && to_leading > 0,
                   "a size or a step is not positive");
  if (rows == 0 || columns == 0) return;
  const Copy copy = rows == from_leading && rows == to_leading
                        ? flat_copy(to, from, rows * columns * element, cudaMemcpyDefault)
                        : pitched_copy(to, to_leading * element, from, from_leading * element, rows * element, columns,
                                       cudaMemcpyDefault);
  stream == nullptr ? submit_and_wait(copy) : submit(*stream, copy);
}

}  // namespace

Matrix BlasHandle::scalar_at(std::string_view name, const void* pointer, cudaDataType type) const {
  require_argument(pointer != nullptr, fmt::format("{} is null", name));
  Matrix place = Matrix::vector(name, pointer, type, 1, 1);
  const engine::Allocation* const allocation = Context::get().memory().find(place.address);
  place.is_on_host = scalars_on_device == 0;
  require_argument(!place.is_on_host || allocation == nullptr || allocation->kind != engine::MemoryKind::device,
                   fmt::format("{} lies in device memory, but the pointer mode is CUBLAS_POINTER_MODE_HOST", name));
  return place;
}

Compute BlasHandle::compute(Compute asked) const {
  const int mode = math_mode & kMathModeMask;
  if (asked != Compute::fp32) return asked;
  return mode == kTf32Math ? Compute::fast_tf32 : mode == kTensorOpMath ? Compute::fast_fp16 : asked;
}

Compute BlasHandle::compute_in(cudaDataType type) const {
  if (type == CUDA_R_16F) return Compute::fp16;
  return is_double(type) ? Compute::fp64 : type == CUDA_R_32I ? Compute::int32 : compute(Compute::fp32);
}

BlasHandle& blas_handle(const void* handle) {
  if (!singleton<Handles<BlasHandle>>().contains(handle)) throw Failed{kNotInitialized, "the handle is not a live one"};
  return lookup<BlasHandle>(handle);
}

int blas_entry(Body body, const char* entry) {
  return entry_point({kExecutionFailed, [](int status) -> std::string_view { return text_of(status).name; }}, body,
                     entry);
}

void require_argument(bool condition, std::string_view problem) {
  if (!condition) throw Failed{kInvalidValue, std::string(problem)};
}

Matrix operated(Operation operation, std::string_view name, const void* data, cudaDataType type, std::int64_t rows,
                std::int64_t columns, std::int64_t leading) {
  require_argument(operation >= Operation::none && operation <= Operation::conjugate,
                   "an operation is not one of cuBLAS's");
  require_argument(rows >= 0 && columns >= 0, "a size is negative");
  const bool transposes = operation == Operation::transpose || operation == Operation::conjugate_transpose;
  if (transposes) std::swap(rows, columns);
  if (leading < std::max<std::int64_t>(rows, 1))
    throw Failed{kInvalidValue, fmt::format("{} has {} rows, and a leading dimension of {}", name, rows, leading)};
  Matrix matrix = Matrix::by_columns(name, data, type, rows, columns, leading);
  matrix.is_conjugated = operation >= Operation::conjugate_transpose;
  return transposes ? matrix.transposed() : matrix;
}

Matrix Argument::vector(std::string_view name, std::int64_t size) const {
  require_argument(size >= 0 && leading != 0, "a size is negative or a step is zero");
  return Matrix::vector(name, data, type, size, leading);
}

#define STRIDESCOPE_PLAIN(name, parameters, ...)               \
  STRIDESCOPE_EXPORT int stridescope_cublas##name parameters { \
    return blas_entry([&] { __VA_ARGS__; });                   \
  }
#define STRIDESCOPE_SETTING(name, suffix, Type, member)                                             \
  STRIDESCOPE_PLAIN(Set##name##suffix, (In handle, Type value), blas_handle(handle).member = value) \
  STRIDESCOPE_PLAIN(Get##name##suffix, (In handle, Type * value), result(value) = blas_handle(handle).member)

STRIDESCOPE_PLAIN(Create_v2, (Out * handle), result(handle) = &create<BlasHandle>())
STRIDESCOPE_PLAIN(Destroy_v2, (In handle), destroy<BlasHandle>(&blas_handle(handle)))
STRIDESCOPE_PLAIN(GetVersion_v2, (In /*handle*/, int* version), result(version) = kVersion)
STRIDESCOPE_PLAIN(GetProperty, (libraryPropertyType part, int* value),
                  result(value) = part == MAJOR_VERSION ? kVersion / 10000 : 0)
STRIDESCOPE_PLAIN(SetWorkspace_v2, (In handle), blas_handle(handle))
STRIDESCOPE_SETTING(Stream, _v2, cudaStream_t, stream)
STRIDESCOPE_SETTING(PointerMode, _v2, int, scalars_on_device)
STRIDESCOPE_SETTING(MathMode, , int, math_mode)
STRIDESCOPE_SETTING(AtomicsMode, , int, atomics_mode)
STRIDESCOPE_SETTING(SmCountTarget, , int, sm_count)

STRIDESCOPE_EXPORT const char* stridescope_cublasGetStatusName(int status) { return text_of(status).name; }
STRIDESCOPE_EXPORT const char* stridescope_cublasGetStatusString(int status) { return text_of(status).meaning; }
STRIDESCOPE_EXPORT std::size_t stridescope_cublasLtGetVersion() { return kVersion; }
STRIDESCOPE_EXPORT std::size_t stridescope_cublasGetCudartVersion() { return CUDART_VERSION; }

#define STRIDESCOPE_COPIES(direction)                                                                     \
  STRIDESCOPE_BLAS(direction##Vector, CUDA_R_8U, (Int n, Int size, In x, Int incx, Out y, Int incy),      \
                   copy_matrix(1, n, size, x, incx, y, incy, nullptr))                                    \
  STRIDESCOPE_BLAS(direction##VectorAsync, CUDA_R_8U,                                                     \
                   (Int n, Int size, In x, Int incx, Out y, Int incy, cudaStream_t stream),               \
                   copy_matrix(1, n, size, x, incx, y, incy, &stream))                                    \
  STRIDESCOPE_BLAS(direction##Matrix, CUDA_R_8U, (Int m, Int n, Int size, In a, Int lda, Out b, Int ldb), \
                   copy_matrix(m, n, size, a, lda, b, ldb, nullptr))                                      \
  STRIDESCOPE_BLAS(direction##MatrixAsync, CUDA_R_8U,                                                     \
                   (Int m, Int n, Int size, In a, Int lda, Out b, Int ldb, cudaStream_t stream),          \
                   copy_matrix(m, n, size, a, lda, b, ldb, &stream))
STRIDESCOPE_COPIES(Set)
STRIDESCOPE_COPIES(Get)

}  // namespace stridescope::cuda::libraries
