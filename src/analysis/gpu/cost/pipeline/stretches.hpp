// What the machine code between the steps of a trace costs.
#pragma once

#include <vector>

#include "analysis/gpu/cost/pipeline/trace.hpp"
#include "analysis/gpu/cost/pricing/workload.hpp"

namespace stridescope::analysis {

// The ordinary work of one warp before one of its steps, in cycles.
struct Stretch {
  double latency = 0;    // If nothing were in its way.
  double scheduler = 0;  // For which it keeps the busiest pipe of its scheduler.
  double l1 = 0;         // For which it keeps L1 and shared memory.
};

// For each step of each warp.
using Stretches = std::vector<std::vector<Stretch>>;

Stretches stretches_of(const Launched& launch, const Workload& work, const PipelineTrace& trace);

}  // namespace stridescope::analysis
