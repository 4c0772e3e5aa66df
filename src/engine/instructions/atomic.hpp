#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// Announces the instruction in hand to Observer::fence.
void emit_fence(Builder& b);

}  // namespace stridescope::engine
