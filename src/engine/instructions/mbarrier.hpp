#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// cp.async.mbarrier.arrive
void expand_arrival_of_copies(Builder& b);

}  // namespace stridescope::engine
