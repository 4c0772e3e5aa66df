#pragma once

#include <vector>

#include "engine/launch.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis {

class ArrayNames;

// The bad accesses, divergent barriers and deadlocks that the engine met, in the terms of the source.
std::vector<profile::Fault> execution_faults(const engine::Launch& launch, const engine::Outcome& outcome,
                                             const ArrayNames& names);

}  // namespace stridescope::analysis
