#pragma once

#include <string_view>

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// barrier.cluster
void expand_cluster_barrier(Builder& b);

// %clusterid and its kin, or no value for another name.
Value read_cluster_register(Builder& b, std::string_view name, unsigned dimension);

}  // namespace stridescope::engine
