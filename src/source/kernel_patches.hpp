#pragma once

#include "source/reader.hpp"

namespace stridescope::source {

// Edits a kernel's source, as far as the parser can show that to be safe, and compiles the result. The process that
// asked runs it.
PatchedKernel compile_edit(Reader& reader, const CompileEdit& question);

}  // namespace stridescope::source
