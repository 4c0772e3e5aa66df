#pragma once

#include <string>

#include "advice/compare.hpp"

namespace stridescope::report {

// One self-contained page, with each kernel before and after.
std::string to_html(const advice::Comparison& comparison, const profile::Profile& before,
                    const profile::Profile& after);

}  // namespace stridescope::report
