#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// Announces the instruction in hand to Observer::fence.
void emit_fence(Builder& b);

void emit_mbarrier_arrival(Builder& b, const ptx::Operand& address);
void emit_mbarrier_completion(Builder& b, const ptx::Operand& address, Value bytes);

}  // namespace stridescope::engine
