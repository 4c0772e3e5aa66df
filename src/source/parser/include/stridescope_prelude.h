// What nvcc has declared before a source's first line, beyond what clang's own CUDA headers do.
#pragma once

// clang calls this for <<<...>>> when it does not know the toolkit's version.
extern "C" cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);

#undef __maxnreg__
#define __maxnreg__(count) __attribute__((launch_bounds(1024)))
#undef __grid_constant__
#define __grid_constant__
#undef __block_size__
#define __block_size__(...)
#undef __cluster_dims__
#define __cluster_dims__(...)

// clang has these only for the device.
template <class A, class B>
__host__ auto min(A a, B b) -> decltype(a + b);
template <class A, class B>
__host__ auto max(A a, B b) -> decltype(a + b);

#include <cuda_legacy.h>
