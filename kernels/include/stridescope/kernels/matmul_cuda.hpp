#pragma once

#include <cuda_runtime_api.h>

#include "stridescope/kernels/matmul.hpp"

namespace stridescope::kernels::cuda {

/// Queues c = a b, exact modulo 2^32, on `stream`. The views point into the memory of the current device.
/// Throws std::invalid_argument for the same operands as the CPU product, before anything is queued, and
/// std::runtime_error with CUDA's own message if a call or a launch fails.
void matmul(MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b, MatrixView<std::int32_t> c,
            cudaStream_t stream = nullptr);

/// The same for what the CPU's array_matmul() takes, of any integer type.
void array_matmul(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c, cudaStream_t stream = nullptr);

}  // namespace stridescope::kernels::cuda
