// Launches, and questions about kernels.
#include <algorithm>
#include <utility>

#include "device/gpu.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {

CUDART(cudaLaunchKernel)(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                         cudaStream_t stream) {
  const std::optional<runtime::Stack> origin = std::exchange(configured_from(), std::nullopt);
  return api([&] {
    if (origin) runtime::Call::attribute_to(*origin);
    submit(stream, KernelCall::make(function, grid, block, shared_bytes, arguments));
  });
}

CUDART(cudaLaunchCooperativeKernel)(const void* function, dim3 grid, dim3 block, void** arguments,
                                    std::size_t shared_bytes, cudaStream_t stream) {
  return api([&] {
    KernelCall call = KernelCall::make(function, grid, block, shared_bytes, arguments);
    call.cooperative = true;
    submit(stream, std::move(call));
  });
}

CUDART(cudaLaunchKernelExC)(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  return api([&] {
    require(config != nullptr);
    KernelCall call =
        KernelCall::make(function, config->gridDim, config->blockDim, config->dynamicSmemBytes, arguments);
    call.apply({config->attrs, config->numAttrs});
    submit(config->stream, std::move(call));
  });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGetKernel(void** kernel, const void* function) {
  return query([&] { at(kernel) = find_kernel(function).get(); });
}

CUDART(cudaFuncGetAttributes)(cudaFuncAttributes* attributes, const void* function) {
  return api([&] {
    const auto get = [&](CUfunction_attribute which) { return find_kernel(function)->attribute(which); };
    const auto size = [&](CUfunction_attribute which) { return static_cast<std::size_t>(get(which)); };
    at(attributes) = {.sharedSizeBytes = size(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
                      .constSizeBytes = size(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES),
                      .localSizeBytes = size(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                      .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                      .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
                      .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
                      .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
                      .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
                      .preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
                      .clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
                      .requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                      .requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                      .requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
                      .nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)};
  });
}

CUDART(cudaFuncSetAttribute)(const void* function, cudaFuncAttribute attribute, int value) {
  return api([&] { find_kernel(function)->set_attribute(static_cast<CUfunction_attribute>(attribute), value); });
}

// The model gives shared memory the carve-out that the kernel's occupancy needs, whatever the program prefers.
CUDART(cudaFuncSetCacheConfig)(const void* function, cudaFuncCache /*config*/) {
  return api([&] { find_kernel(function); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaFuncGetName(const char** name, const void* function) {
  return api([&] { at(name) = find_kernel(function)->symbol.c_str(); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaFuncGetParamInfo(const void* function, std::size_t index,
                                                                std::size_t* offset, std::size_t* size) {
  return api([&] {
    const auto& parameters = find_kernel(function)->function().kernel().parameters;
    require(index < parameters.size());
    set_optional(offset, parameters[index].offset);
    set_optional(size, parameters[index].size);
  });
}

CUDART(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(int* blocks, const void* function, int threads,
                                                      std::size_t shared_bytes) {
  return api([&] { at(blocks) = resident_blocks(*find_kernel(function), threads, shared_bytes); });
}

CUDART(cudaOccupancyAvailableDynamicSMemPerBlock)(std::size_t* shared_bytes, const void* function, int blocks,
                                                  int threads) {
  return api([&] {
    Kernel& kernel = *find_kernel(function);
    require(blocks > 0 && resident_blocks(kernel, threads, 0) >= blocks);
    // NVIDIA's runtime leaves out the memory that each block reserves, and so does this.
    const device::Gpu::Sm& sm = Context::get().gpu().sm;
    const std::uint32_t share =
        sm.shared_bytes / static_cast<std::uint32_t>(blocks) / sm.shared_granule * sm.shared_granule;
    at(shared_bytes) = std::min(share - kernel.function().resources().shared_bytes, kernel.dynamic_shared_limit());
  });
}

}  // namespace stridescope::cuda
