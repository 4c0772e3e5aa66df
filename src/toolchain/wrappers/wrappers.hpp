// `stridescope build` puts scripts with the compilers' names first on PATH. This is what they run in their place.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "support/process.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::toolchain {

// The variables under which a build system makes programs that stridescope can analyse.
std::map<std::string, std::string> build_environment(bool instrument, int capability);

// `wrapper` is the script's path: its name is the compiler's, and its folder says whether to instrument.
process::Command wrapped_command(const std::filesystem::path& wrapper, Words arguments);

}  // namespace stridescope::toolchain
