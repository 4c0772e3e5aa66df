#pragma once

#include <span>

#include "engine/ir/ir.hpp"

namespace stridescope::engine {

// Gives every value a slot. A kernel declares hundreds of registers and thousands of warps are resident, so values
// whose lives do not overlap share one. `callers_first` orders the functions. Fills in the code's bank sizes and
// steering registers, and saves what is live across recursive calls.
void allocate_registers(IrKernel& ir, std::span<const std::uint32_t> callers_first, Code& code);

}  // namespace stridescope::engine
