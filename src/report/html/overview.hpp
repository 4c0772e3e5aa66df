// A kernel at a glance: its time against its floor, a roofline, how busy each unit is, and what moves between the
// levels.
#pragma once

#include "profile/profile.hpp"
#include "report/html/markup.hpp"

namespace stridescope::report {

Markup kernel_figures(const profile::Kernel& kernel);
// The same under a heading with the time.
Markup kernel_card(const profile::Kernel& kernel);

}  // namespace stridescope::report
