#pragma once

#include "profile/profile.hpp"
#include "report/html/markup.hpp"

namespace stridescope::report {

// Each function as a bar as wide as its time, below its caller. Empty for a run without the clock's samples.
Markup flame_graph(const profile::CpuTime& time);

}  // namespace stridescope::report
