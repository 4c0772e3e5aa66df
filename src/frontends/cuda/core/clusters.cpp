#include "frontends/cuda/core/clusters.hpp"

#include "runtime/clusters.hpp"

namespace stridescope::cuda {
namespace {

int setting_of(const Kernel& kernel, CUfunction_attribute which) {
  const auto setting = kernel.settings.find(which);
  return setting == kernel.settings.end() ? 0 : setting->second;
}

runtime::LaunchRequest request_for_query(const void* function, dim3 block, std::size_t shared_bytes,
                                         std::span<const cudaLaunchAttribute> attributes) {
  KernelCall call{find_kernel(function), function, {}, block, shared_bytes};
  call.apply(attributes);
  return request_of(call);
}

runtime::LaunchRequest request_for_query(const void* function, const cudaLaunchConfig_t& config) {
  return request_for_query(function, config.blockDim, config.dynamicSmemBytes, {config.attrs, config.numAttrs});
}

runtime::LaunchRequest request_for_query(const void* function, const CUlaunchConfig& config) {
  return request_for_query(function, {config.blockDimX, config.blockDimY, config.blockDimZ}, config.sharedMemBytes,
                           {reinterpret_cast<const cudaLaunchAttribute*>(config.attrs), config.numAttrs});
}

int active_clusters(const void* function, const auto& config) {
  const runtime::LaunchRequest request = request_for_query(function, config);
  runtime::Function& code = find_kernel(function)->function();
  const std::uint64_t size = runtime::cluster_of(code, request).value_or(Dim3{0}).count();
  require(size != 0 && size <= runtime::largest_cluster(code, request), cudaErrorInvalidClusterSize);
  return static_cast<int>(runtime::resident_clusters(code, request));
}

int potential_size(const void* function, const auto& config) {
  const runtime::LaunchRequest request = request_for_query(function, config);
  runtime::Function& code = find_kernel(function)->function();
  if (runtime::resident_blocks(code, request) == 0) return 0;
  const std::optional<Dim3>& required = code.kernel().required_cluster;
  return static_cast<int>(required ? required->count() : runtime::largest_cluster(code, request));
}

}  // namespace

std::optional<int> compiled_cluster_attribute(const engine::Kernel& code, CUfunction_attribute which) {
  if (which == CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) return code.needs_cluster;
  if (!code.required_cluster) return std::nullopt;
  if (which == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) return code.required_cluster->x;
  if (which == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT) return code.required_cluster->y;
  if (which == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH) return code.required_cluster->z;
  return std::nullopt;
}

void add_cluster(const KernelCall& call, runtime::LaunchRequest& request) {
  const auto setting = [&](CUfunction_attribute which) {
    return static_cast<std::uint32_t>(setting_of(*call.kernel, which));
  };
  const Dim3 set{setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH), setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                 setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  request.cluster = call.cluster;
  request.allows_large_clusters = setting(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  if (set != Dim3{0, 0, 0}) {
    if (call.cluster && *call.cluster != set)
      refuse(cudaErrorInvalidClusterSize, "its clusterDim is not the size that cudaFuncSetAttribute requires");
    request.cluster = set;
  }
  const engine::Kernel& code = call.kernel->function().kernel();
  if (!code.counts_clusters) return;
  const Dim3 size = code.required_cluster.value_or(Dim3());
  request.grid = {request.grid.x * size.x, request.grid.y * size.y, request.grid.z * size.z};
  if (request.block == Dim3()) request.block = code.required_block.value_or(Dim3());
}

CUDART(cudaOccupancyMaxActiveClusters)(int* clusters, const void* function, const cudaLaunchConfig_t* config) {
  return api([&] { at(clusters) = active_clusters(function, at(config)); });
}
CUDART(cudaOccupancyMaxPotentialClusterSize)(int* size, const void* function, const cudaLaunchConfig_t* config) {
  return api([&] { at(size) = potential_size(function, at(config)); });
}
DRIVER(cuOccupancyMaxActiveClusters)(int* clusters, CUfunction function, const CUlaunchConfig* config) {
  return api([&] { at(clusters) = active_clusters(function, at(config)); });
}
DRIVER(cuOccupancyMaxPotentialClusterSize)(int* size, CUfunction function, const CUlaunchConfig* config) {
  return api([&] { at(size) = potential_size(function, at(config)); });
}

}  // namespace stridescope::cuda
