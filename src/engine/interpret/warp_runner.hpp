#pragma once

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

// Runs a warp of the executor's block until it has used its budget, waits, is parked or has exited.
void run_warp(Executor& x, Warp& warp);

}  // namespace stridescope::engine
