// Finds ~ applied to a bool. nvcc is silent about it, so the diagnostic is clang's.
#pragma once

#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::source {

// Reads the diagnostics of a clang that was given -Wbool-operation. One fault for each line.
std::vector<profile::Fault> bool_complements_in(std::string_view diagnostics);

}  // namespace stridescope::source
