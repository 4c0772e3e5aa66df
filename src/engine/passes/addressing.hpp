#pragma once

#include "engine/ir/ir.hpp"

namespace stridescope::engine {

// Makes one step of the scaling of an index and its sum with a base, which precede nearly every access.
void fuse_addressing(IrKernel& ir);

}  // namespace stridescope::engine
