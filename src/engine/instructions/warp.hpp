#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// Waits for the lanes in `members`. `exchanged` is the operand that lanes at other instructions may ask for.
void meet_lanes(Builder& b, Value members, Value exchanged = {});

// bar.warp.sync
void expand_warp_barrier(Builder& b);

}  // namespace stridescope::engine
