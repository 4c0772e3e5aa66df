#pragma once

#include <string>
#include <vector>

namespace stridescope::toolchain {

// For a compilation that clang refused: a sentence that says so if GCC takes the same arguments, and otherwise nothing.
std::string remark_if_gcc_accepts(const std::vector<std::string>& arguments);

}  // namespace stridescope::toolchain
