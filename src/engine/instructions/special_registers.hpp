#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// %tid.x and its kin. Throws Error for a name that means nothing.
Value read_special_register(Builder& b, const ptx::Operand& name);

}  // namespace stridescope::engine
