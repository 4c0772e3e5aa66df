#pragma once

#include <vector>

#include "engine/ir/ir.hpp"

namespace stridescope::engine {

// Takes out the steps whose result is the same for every thread of a launch, such as the loads of its arguments, and
// returns them in an order in which they can run once. Their results become constants.
std::vector<Step> hoist_invariants(IrKernel& ir);

}  // namespace stridescope::engine
