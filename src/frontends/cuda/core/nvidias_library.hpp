// NVIDIA's own copy of a library that a stand-in has taken the place of.
#pragma once

#include <string_view>

namespace stridescope::cuda {

// Looks in Python's wheels, where the loader would look for the program, and in the toolkit. Ends the run, and names
// the wheel that holds the file, if it is not there.
void* open_nvidias_library(std::string_view file, std::string_view wheel);

// Whether the program has loaded the stand-in of that name.
bool is_loaded(std::string_view file);

}  // namespace stridescope::cuda
