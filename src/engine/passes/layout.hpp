#pragma once

#include "engine/ir/ir.hpp"

namespace stridescope::engine {

// Puts a function's blocks in the order in which lanes should wait for each other: every block before those that it
// leads to, and each loop's blocks together, ending in the only block that jumps back.
void order_blocks(IrFunction& function);

}  // namespace stridescope::engine
