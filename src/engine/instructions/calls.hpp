// Calls. Arguments go through the thread's frame, and each lane carries the key by which it returns, so lanes at
// different depths can run a function together.
#pragma once

#include <cstdint>

#include "engine/ir/ir.hpp"

namespace stridescope::engine {

class Builder;

void enter_function(Builder& b);
void leave_function(Builder& b);

// Saves a value before the recursive call that ends `block`, and restores it afterwards.
void preserve_across_call(const IrKernel& ir, IrFunction& function, std::uint32_t block, Value value);

}  // namespace stridescope::engine
