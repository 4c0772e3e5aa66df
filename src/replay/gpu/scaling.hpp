// From a sample's counts to the whole launch's.
#pragma once

#include "analysis/gpu/cost/counters.hpp"
#include "device/gpu.hpp"

namespace stridescope::replay {

// With dimensions swapped, a sample holds other threads, which may have more or less to do. Scales it to the work of
// the first sample. False if the two differ too much to compare.
bool match_work(const analysis::Counters& before, analysis::Counters& after);

// The launch's counts with an edit. A sample runs alone on cold caches, so it fetches from DRAM what the launch's
// other blocks would have shared with it; that part is held to what the launch itself can need.
analysis::Counters scale_up(const device::Gpu& gpu, const analysis::Counters& whole, const analysis::Counters& before,
                            const analysis::Counters& after);

}  // namespace stridescope::replay
