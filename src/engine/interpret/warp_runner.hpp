#pragma once

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

namespace native {
struct Stop;
}

// In a round's second phase a warp goes on for this many instructions after each ordered access.
inline constexpr std::int64_t kOrderedStretch = 40;

// Runs a warp of the executor's block until it has used its budget, waits, is parked or has exited. It goes on
// from `stop` if compiled code has just left it there.
void run_warp(Executor& x, Warp& warp, const native::Stop* stop = nullptr);

}  // namespace stridescope::engine
