#pragma once

#include "engine/lower_ptx/kernel_scope.hpp"

namespace stridescope::engine {

// Decodes a kernel and everything that it calls. Throws Error, naming each line, if any of it cannot be modelled.
Kernel decode_kernel(LoadedProgram& loaded, ptx::Symbol entry);

}  // namespace stridescope::engine
