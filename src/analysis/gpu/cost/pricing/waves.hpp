// How blocks that share an SM, and SMs that share the memory system, turn latencies and demands into time.
#pragma once

#include "analysis/gpu/cost/pricing/workload.hpp"

namespace stridescope::analysis {

// The cycles from the start of the first of `blocks` blocks to the end of the last.
double launch_cycles(const Launched& launch, const Workload& workload, std::uint64_t blocks);

// How much longer the launch takes than if its blocks were alike. A typical one takes `alone` cycles with an SM to
// itself, of which it keeps its busiest server for `busy`.
double imbalance(const Launched& launch, double alone, double busy, std::uint64_t blocks);

}  // namespace stridescope::analysis
