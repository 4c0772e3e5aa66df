#include "runtime/clusters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/gpu.hpp"
#include "runtime/context.hpp"
#include "support/format.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::uint32_t kPortableBlocks = 8;

std::optional<std::string> problem_of(const Function& function, const LaunchRequest& request) {
  const engine::Kernel& kernel = function.kernel();
  const std::optional<Dim3> cluster = cluster_of(function, request);
  if (!cluster)
    return kernel.needs_cluster ? std::optional("it was compiled for clusters, and the launch has no clusterDim")
                                : std::nullopt;
  const std::string size = "its clusterDim is " + format_dim3(*cluster);
  if (kernel.required_cluster && *cluster != *kernel.required_cluster)
    return fmt::format("{}, and it was compiled for {}", size, format_dim3(*kernel.required_cluster));
  const Dim3 grid = request.grid;
  if (cluster->count() == 0 || grid.x % cluster->x != 0 || grid.y % cluster->y != 0 || grid.z % cluster->z != 0)
    return fmt::format("{}, which does not divide its grid of {}", size, format_dim3(grid));
  const std::uint32_t largest = largest_cluster(function, request);
  if (cluster->count() <= largest) return std::nullopt;
  const bool can_ask = !kernel.max_cluster && cluster->count() <= Context::get().gpu().clusters.largest;
  return fmt::format("{}, and a cluster may have {}{}", size, counted(largest, "block"),
                     can_ask ? " (cudaFuncAttributeNonPortableClusterSizeAllowed asks for more)" : "");
}

}  // namespace

std::optional<Dim3> cluster_of(const Function& function, const LaunchRequest& request) {
  return request.cluster ? request.cluster : function.kernel().required_cluster;
}

std::uint32_t largest_cluster(const Function& function, const LaunchRequest& request) {
  const std::uint32_t on_device = Context::get().gpu().clusters.largest;
  return std::min({on_device, request.allows_large_clusters ? on_device : kPortableBlocks,
                   function.kernel().max_cluster.value_or(on_device)});
}

std::uint32_t resident_clusters(Function& function, const LaunchRequest& request) {
  const auto size = static_cast<std::uint32_t>(cluster_of(function, request).value_or(Dim3()).count());
  return Context::get().gpu().resident_clusters(size, resident_blocks(function, request));
}

std::optional<Refusal> check_cluster(const Function& function, const LaunchRequest& request) {
  const std::optional<std::string> problem = problem_of(function, request);
  return problem ? std::optional(Refusal{Refusal::Resource::cluster_size, *problem}) : std::nullopt;
}

}  // namespace stridescope::runtime
