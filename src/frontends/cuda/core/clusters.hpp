// A kernel's attributes for clusters, and what they make of a launch.
#pragma once

#include <optional>

#include "frontends/cuda/core/kernel_call.hpp"

namespace stridescope::cuda {

// What the kernel's code says of one of those attributes, or nothing for another attribute.
std::optional<int> compiled_cluster_attribute(const engine::Kernel& code, CUfunction_attribute which);

// Also gives the request of a kernel with __block_size__ its real grid and block.
void add_cluster(const KernelCall& call, runtime::LaunchRequest& request);

}  // namespace stridescope::cuda
