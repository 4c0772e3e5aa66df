#pragma once

#include <string>

#include "profile/profile.hpp"

namespace stridescope::report {

// The CPU's part of a profile in Callgrind's format, which KCachegrind and callgrind_annotate read.
std::string to_callgrind(const profile::Profile& profile);

}  // namespace stridescope::report
