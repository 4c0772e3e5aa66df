// A sample starts with an empty L2 and misses on whatever other blocks, or earlier launches, would have fetched. So its
// DRAM traffic is estimated again, array by array. The first use of each line comes from a sweep through the device's
// own L2. A further use hits if what the launch touches in between fits in L2, or if blocks of one wave share the line.
#pragma once

#include "analysis/gpu/cost/counters.hpp"
#include "analysis/gpu/cost/sampling/grid_trends.hpp"
#include "analysis/gpu/cost/sampling/sweeps.hpp"

namespace stridescope::analysis {

// The memory that a launch with these counters uses.
Sweep sweep_of(const Counters& counters);

// For a sample's counters, scaled to the whole launch. L2 is left as the launch would leave it.
void estimate_dram_traffic(const device::Gpu& gpu, double waves, const GridTrends& trends, Counters& counters,
                           memory::GpuL2& l2);

}  // namespace stridescope::analysis
