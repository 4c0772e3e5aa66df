// The barrier of a cluster, at which threads arrive one by one and wait later.
#pragma once

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

void arrive_at_cluster_barrier(Executor& x, const Op& op);

// Whether the phase in which the active lanes arrived has completed.
bool passes_cluster_barrier(Executor& x, const Op& op);

// After lanes have exited, for which the barrier does not wait.
void complete_cluster_barrier_if_ready(Executor& x);

}  // namespace stridescope::engine
