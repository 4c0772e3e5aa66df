// Faults that leave no trace in compiled code: ~ on a bool, and the use of a variable that has no value yet. They are
// taken from clang's diagnostics.
#pragma once

#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::source {

// Reads the diagnostics of a clang that was given -Wbool-operation and -Wuninitialized. A fault has no kernel yet.
std::vector<profile::Fault> faults_in(std::string_view diagnostics);

}  // namespace stridescope::source
