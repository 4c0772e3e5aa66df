// The rules speak of threads and of C++. This fits their findings to kernels that were written in Python, or that a
// library wrote.
#pragma once

#include "advice/rules.hpp"

namespace stridescope::advice {

// Drops what only the compiler could change, and gives the other fixes the library's own levers.
void fit_to_python(Findings& findings, const Context& context);

}  // namespace stridescope::advice
