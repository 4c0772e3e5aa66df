// The bounds on a launch that lie outside the chip: the bus to the host's memory, and sleep.
#pragma once

#include "analysis/gpu/cost/price.hpp"

namespace stridescope::analysis {

// Lengthens a price that is otherwise complete.
void add_outside_waits(const device::Gpu& gpu, const Counters& counters, double blocks, Price& price);

// How much of the device a launch keeps from others while it runs: its places for blocks, or its busiest unit.
double device_share(const device::Gpu& gpu, const Price& price, double blocks);

}  // namespace stridescope::analysis
