// ptxas unrolls, peels, predicates and hoists, so its blocks are not the PTX's. This finds how many copies of each PTX
// block every machine loop holds, and which of them say how often a run executes.
#pragma once

#include "analysis/gpu/cost/schedule/schedule.hpp"

namespace stridescope::analysis {

// Fills in Schedule::ptx_loops and Schedule::ptx_loop_of_block.
void find_ptx_loops(const engine::Kernel& kernel, Schedule& schedule);

// Fills in Schedule::copies and MachineBlock::copies, given the steps, runs and both kinds of loop.
void find_copies(const engine::Kernel& kernel, Schedule& schedule);

}  // namespace stridescope::analysis
