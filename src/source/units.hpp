// How a program's sources were compiled. `stridescope build` keeps that in each object file, with the text of CUDA
// sources, so that a built program can be read and patched as the compiler saw it, also once its source has moved.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "source/facts.hpp"
#include "support/process.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::source {

std::vector<Unit> units_of(const toolchain::Sources& sources);
std::vector<Unit> units_recorded_in(const std::filesystem::path& binary);

// Runs a compiler, and adds its units to the file that it makes. `given` are the build's own arguments. Returns the
// compiler's status.
int compile_and_record(const process::Command& compiler, const toolchain::Words& given);

}  // namespace stridescope::source
