// The clusters of a launch: their size, whether the device takes it, and how many it holds at once.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/launch.hpp"

namespace stridescope::runtime {

// The request's, or else the one that the kernel was compiled for.
std::optional<Dim3> cluster_of(const Function& function, const LaunchRequest& request);

std::uint32_t largest_cluster(const Function& function, const LaunchRequest& request);
std::uint32_t resident_clusters(Function& function, const LaunchRequest& request);
std::optional<Refusal> check_cluster(const Function& function, const LaunchRequest& request);

}  // namespace stridescope::runtime
