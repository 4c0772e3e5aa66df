#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// The state space that the instruction names, or generic.
Space space_of(const Builder& b);
Scope scope_of(const Builder& b);

// Describes the instruction's site as an access, with the order and scope that it names. If other blocks may be
// talking through it, the rest of the instruction runs in the round's second phase.
void declare_access(Builder& b, AccessKind kind, const Address& address, unsigned bytes,
                    Order default_order = Order::weak);

// Makes an operation whose first operand is the address.
Op& emit_access(Builder& b, const Address& address, AccessShape shape,
                Handler (*handler)(const AccessShape&, unsigned width), Values writes, const Values& data);

// Each element arrives zero-extended in its own register.
Values emit_load(Builder& b, const Address& address, unsigned element_bytes, unsigned count, bool silent = false);
void emit_store(Builder& b, const Address& address, unsigned element_bytes, const Values& values, bool silent = false);

}  // namespace stridescope::engine
