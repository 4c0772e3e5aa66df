#pragma once

#include "analysis/cpu/interpreter.hpp"
#include "analysis/cpu/sample.hpp"
#include "profile/profile.hpp"

namespace stridescope::cpu {

// Gathers the rows into the profile's lines, with names, and gives the run its rows and its sample.
void summarise(Interpreter& interpreter, replay::CpuRun& run, profile::Profile& profile);

}  // namespace stridescope::cpu
