#pragma once

#include "engine/code.hpp"

namespace stridescope::engine::simd {

// A load's results, and a store's operands after the address, are the elements of the vector.
Handler move_handler(const AccessShape& shape, unsigned width);

}  // namespace stridescope::engine::simd
