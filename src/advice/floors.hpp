// How far kernels are from the least time that their work needs.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace stridescope::advice {

// "5.2x its floor of 4 us, set by float arithmetic". Empty for a profile that has no floors.
std::string describe_floor(const profile::Kernel& kernel);

// The verdict on a run without warnings whose kernels are not all near their floors. Empty if they are.
std::string distance_from_floor(const profile::Profile& profile);

}  // namespace stridescope::advice
