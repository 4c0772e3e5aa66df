// Code that a script compiles as it runs has no file that the user knows. Its lines become the script's own: the line
// of the string that holds them, or for code that a library wrote, the line that called it.
#pragma once

#include <string>

#include "profile/profile.hpp"
#include "runtime/module.hpp"

namespace stridescope::cuda::python {

// Call this before the module is loaded. Does nothing outside Python.
void find_script_lines(runtime::ModuleSource& source);

// For a kernel that was written in Python. If its file turns out to be a library's, it counts as generated.
void set_language(const std::string& symbol, profile::Language language, std::string configuration);

// While an autotuner tries configurations, launches are timed and checked, but their figures are not recorded.
void set_tuning(bool tuning);

}  // namespace stridescope::cuda::python
