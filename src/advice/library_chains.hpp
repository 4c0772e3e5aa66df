// A line of array operations becomes a chain of a library's kernels, and one edit fuses them all.
#pragma once

#include "advice/rules.hpp"

namespace stridescope::advice {

// Takes out the findings about such kernels' fusion, and returns one for each line, with its trials applied.
Findings take_library_chains(Findings& findings, const Context& context);

}  // namespace stridescope::advice
