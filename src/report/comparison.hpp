#pragma once

#include <string>
#include <string_view>

#include "advice/compare.hpp"

namespace stridescope::report {

std::string_view trend_text(advice::Trend trend);
// "12 us -> 9 us (-25.0%)"
std::string change_text(const profile::Checked& checked);

std::string to_terminal(const advice::Comparison& comparison, const std::string& folder);

}  // namespace stridescope::report
