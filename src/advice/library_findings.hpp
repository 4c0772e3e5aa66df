// Findings about calls of libraries, which are judged by their arguments alone.
#pragma once

#include "advice/rules.hpp"

namespace stridescope::advice {

Findings library_findings(const Context& context);

}  // namespace stridescope::advice
