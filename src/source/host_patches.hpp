// Patches for CPU code. Nothing runs them, so each needs the parser to know every use of what it changes.
#pragma once

#include "source/edits.hpp"
#include "source/reader.hpp"

namespace stridescope::source {

// Empty if the edit cannot be proved safe.
Patch prove_host_edit(Reader& reader, const HostEdit& edit);

}  // namespace stridescope::source
