// What the same work needs at least, however it is arranged: its distinct bytes over the memory's bandwidth, or its
// arithmetic on data over the peak. Finding addresses, moving data within the chip and idle lanes are no part of it.
#pragma once

#include <span>
#include <vector>

#include "analysis/gpu/cost/price.hpp"

namespace stridescope::analysis {

struct Floor {
  double duration_ns = 0;
  Limit limit = Limit::launch;  // What sets it.
  double distinct_bytes = 0;
  double flops = 0;
  double peak_flops_per_ns = 0;  // Of the units that do those operations.
};

// The counters must stand for all of the launch's blocks.
Floor floor_of(const device::Gpu& gpu, const CompiledKernel& compiled, const Counters& counters, const Price& price);

// The global accesses to an allocation that read it, or that write it. An atomic does both.
std::vector<const AccessCounters*> accesses_to(const Counters& counters, const engine::Allocation* allocation,
                                               engine::AccessKind kind);

// An upper bound on the bytes that accesses to one allocation touch, which is exact for dense ones.
double distinct_bytes(std::span<const AccessCounters* const> accesses);

}  // namespace stridescope::analysis
