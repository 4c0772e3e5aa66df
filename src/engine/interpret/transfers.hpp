// The parts of loads and stores that need no vector code. src/engine/simd/loads_and_stores.cpp has the rest.
#pragma once

#include "engine/interpret/access.hpp"

namespace stridescope::engine {

// For local memory and for elements narrower than a word. Each register takes one element of the vector.
void load_scalars(const Executor& x, const Op& op, const Part& part, void* const* registers);
void store_scalars(const Executor& x, const Op& op, const Part& part, const void* const* registers);

// Lays a store's values out lane after lane, as observers read them.
const std::byte* pack_values(Executor& x, const Op& op, const void* const* registers);

// What every kind of write does before it takes effect: keeps the old bytes in a sample, and notes the new ones as
// defined.
void prepare_write(Executor& x, const Op& op, const Part& part);

}  // namespace stridescope::engine
