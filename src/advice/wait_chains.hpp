// The deadlocks that involve the host or more than one command.
#pragma once

#include "advice/rules.hpp"

namespace stridescope::advice {

// A chain that ends in a kernel is told in that kernel's finding, and any other gets one of its own.
void add_wait_chains(const Context& context, Findings& deadlocks);

}  // namespace stridescope::advice
