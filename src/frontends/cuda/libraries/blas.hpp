// What the stand-ins for cuBLAS and cuBLASLt share. NVIDIA's headers for them are a large download that the build does
// without, so the numbers of their enumerations stand here.
#pragma once

#include <cstdint>
#include <string_view>

#include "frontends/cuda/core/handles.hpp"
#include "frontends/cuda/libraries/matrix.hpp"

namespace stridescope::cuda::libraries {

inline constexpr int kNotInitialized = 1, kInvalidValue = 7, kMappingError = 11, kExecutionFailed = 13,
                     kNotSupported = 15;

enum class Operation : int { none, transpose, conjugate_transpose, conjugate };
enum class Fill : int { lower, upper, full };
enum class Side : int { left, right };
enum class Compute : int {
  fp16 = 64,
  fp16_pedantic = 65,
  fp32 = 68,
  fp32_pedantic = 69,
  fp64 = 70,
  fp64_pedantic = 71,
  int32 = 72,
  int32_pedantic = 73,
  fast_fp16 = 74,
  fast_bf16 = 75,
  fast_tf32 = 77,
};

using In = const void*;
using Out = void*;

// Behind a cublasHandle_t and a cublasLtHandle_t.
struct BlasHandle {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  // Where the pointer mode says that a scalar argument or result lies.
  Matrix scalar_at(std::string_view name, const void* pointer, cudaDataType type) const;
  Scalar scalar(std::string_view name, const void* pointer, cudaDataType type) const {
    return Scalar(scalar_at(name, pointer, type));
  }
  // What the math mode makes of a precision.
  Compute compute(Compute asked) const;
  Compute compute_in(cudaDataType type) const;

  cudaStream_t stream = nullptr;
  int scalars_on_device = 0, math_mode = 0, atomics_mode = 0, sm_count = 0;
};

// The value of CUBLAS_STATUS_NOT_INITIALIZED is thrown for a handle that is none.
BlasHandle& blas_handle(const void* handle);
int blas_entry(Body body, const char* entry = __builtin_FUNCTION());

// Refuses an argument as cuBLAS does.
void require_argument(bool condition, std::string_view problem);

// The matrix that has these rows and columns once the operation is applied to it.
Matrix operated(Operation operation, std::string_view name, const void* data, cudaDataType type, std::int64_t rows,
                std::int64_t columns, std::int64_t leading);

// An operand as a call gives it. In a batch the matrices lie `stride` elements apart, or `data` is a table of pointers.
struct Argument {
  Matrix matrix(std::string_view name, std::int64_t rows, std::int64_t columns,
                Operation operation = Operation::none) const {
    return operated(operation, name, data, type, rows, columns, leading);
  }
  // `leading` is its step.
  Matrix vector(std::string_view name, std::int64_t size) const;

  In data;
  cudaDataType type;
  std::int64_t leading = 0, stride = 0;
};

// Defines an entry point for one type, with 32-bit sizes and, under the name that ends in _64, with 64-bit ones. The
// parameters and the statement may use Int, kType and `handle`.
#define STRIDESCOPE_BLAS_SIZED(symbol, size, type, parameters, ...) \
  namespace symbol##_scope {                                        \
    using Int = size;                                               \
    [[maybe_unused]] constexpr cudaDataType kType = type;           \
    STRIDESCOPE_EXPORT int stridescope_##symbol parameters {        \
      return blas_entry([&] { __VA_ARGS__; });                      \
    }                                                               \
  }
#define STRIDESCOPE_BLAS(name, type, parameters, ...)                      \
  STRIDESCOPE_BLAS_SIZED(cublas##name, int, type, parameters, __VA_ARGS__) \
  STRIDESCOPE_BLAS_SIZED(cublas##name##_64, std::int64_t, type, parameters, __VA_ARGS__)
#define STRIDESCOPE_BLAS_REAL(name, parameters, ...)             \
  STRIDESCOPE_BLAS(S##name, CUDA_R_32F, parameters, __VA_ARGS__) \
  STRIDESCOPE_BLAS(D##name, CUDA_R_64F, parameters, __VA_ARGS__)
#define STRIDESCOPE_BLAS_COMPLEX(name, parameters, ...)          \
  STRIDESCOPE_BLAS(C##name, CUDA_C_32F, parameters, __VA_ARGS__) \
  STRIDESCOPE_BLAS(Z##name, CUDA_C_64F, parameters, __VA_ARGS__)
#define STRIDESCOPE_BLAS_ALL(name, parameters, ...)    \
  STRIDESCOPE_BLAS_REAL(name, parameters, __VA_ARGS__) \
  STRIDESCOPE_BLAS_COMPLEX(name, parameters, __VA_ARGS__)

}  // namespace stridescope::cuda::libraries
