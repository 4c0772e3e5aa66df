// How much of a run's GPU work was observed.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace stridescope::advice {

// Of the warp instructions. A launch that repeats another counts as that one does.
double observed_share(const profile::Profile& profile);

// What the verdict has to add, after a space, if only part was observed.
std::string coverage_caveat(const profile::Profile& profile);

}  // namespace stridescope::advice
