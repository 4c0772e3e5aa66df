#pragma once

#include "engine/interpret/reductions.hpp"
#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

bool is_reduction(const Op& op);
Reducer reducer_of(const Op& reduction, Space space);

// Announces the instruction in hand to Observer::fence.
void emit_fence(Builder& b);

}  // namespace stridescope::engine
