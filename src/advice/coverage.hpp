// How much of a run's GPU work was observed.
#pragma once

#include "profile/profile.hpp"

namespace stridescope::advice {

// Sets run.analysed_share to the share of the warp instructions that was observed, and has the verdict say so unless it
// is all. A launch that repeats another counts as that one does.
void add_coverage(profile::Profile& profile);

}  // namespace stridescope::advice
