#pragma once

#include "engine/kernel.hpp"
#include "ptx/syntax.hpp"

namespace stridescope::engine {

// Fills in what follows from an instruction's spelling alone, so that nothing outside the engine has to read that.
void classify(const ptx::Instruction& instruction, Site& site);

}  // namespace stridescope::engine
