#pragma once

#include "analysis/cpu/sample.hpp"
#include "profile/profile.hpp"

namespace stridescope::replay {

// Adds to the profile's CPU part what the sample shows: strides, the range of misses over page placements and, if
// `try_fixes`, a trial of the best fix for each costly cause.
void study_cpu_run(const CpuRun& run, bool try_fixes, profile::Profile& profile);

}  // namespace stridescope::replay
