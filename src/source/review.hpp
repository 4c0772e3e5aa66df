#pragma once

#include "profile/profile.hpp"
#include "source/reader.hpp"

namespace stridescope::source {

// Adds to a run's merged records what only the source can tell: which skipped barriers are faults, ~ on a bool, and the
// names of threads' own arrays.
void review(profile::Profile& profile, Reader& reader);

}  // namespace stridescope::source
