#pragma once

#include <llvm-c/Core.h>

namespace stridescope::engine::native {

// Replaces each call of `lane.OPCODE.FORM` by the body of that opcode's function, with vectors wherever an operand is
// one. A form that ends in `raw` may give any NaN for the card's. The module has the lane library linked in.
void widen_lane_calls(LLVMModuleRef module);

}  // namespace stridescope::engine::native
