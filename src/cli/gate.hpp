// What --fail-on makes of a profile. A gate passes only what was judged.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace stridescope::cli {

// Why the absence of findings would prove nothing. Empty if the whole run was judged.
std::string why_unjudged(const profile::Profile& profile);

// 1 for a finding this severe, else 125, with the reason on stderr, if the run was not judged, else 0.
int gate_status(const profile::Profile& profile, profile::Severity mildest);

}  // namespace stridescope::cli
