#pragma once

#include "advice/context.hpp"
#include "report/html/markup.hpp"

namespace stridescope::report {

// Where the device's time goes, and a row for the host's ranges, its calls and each stream. Empty without a timeline.
Markup timeline_figure(const advice::Context& context);

}  // namespace stridescope::report
