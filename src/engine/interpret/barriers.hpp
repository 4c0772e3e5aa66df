#pragma once

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

// The active lanes execute a barrier instruction. `threads` is 0 for the whole block.
Barrier& enter_barrier(Executor& x, const Op& op, unsigned id, unsigned threads, bool aligned);

// The same for the wait in which the four warps of a wgmma meet.
void enter_warpgroup_barrier(Executor& x, const Op& op);

// The current warp has arrived: all its live lanes wait at the barrier, or it arrives without waiting.
void arrive(Executor& x, unsigned id, bool waits);

// After a branch with CodeBlock::parts_from_barriers.
void note_parting(Executor& x, const CodeBlock& block, LaneMask taken);

// Lanes of the current warp have exited, which may complete a barrier that waited for them.
void exit_lanes(Executor& x, LaneMask lanes);

}  // namespace stridescope::engine
