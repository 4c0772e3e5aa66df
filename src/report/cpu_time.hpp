// The sentences about a CPU run's time that the terminal and the page share.
#pragma once

#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::report {

// How much of the run was modelled, what the clock measured, and the hottest loop.
std::vector<std::string> cpu_time_lines(const profile::Profile& profile);

// A line for each of the functions that take most time: its share, its name and its main caller.
std::vector<std::string> function_lines(const profile::Profile& profile, std::size_t most);

}  // namespace stridescope::report
