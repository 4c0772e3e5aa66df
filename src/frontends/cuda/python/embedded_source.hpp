// Where the lines of CUDA source that a script hands to a compiler stand in the script.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/source_line.hpp"

namespace stridescope::cuda::python {

// For each line of the text, its place in one of the files, which are given by name, or line 0. The text may be several
// strings joined, with other code around them and with some lines filled in from a template.
std::vector<SourceLine> find_embedded_lines(std::string_view text, const std::map<std::string, std::string>& files);

// The names in the first definition of a kernel that has this many parameters, or none. Scripts compile many small
// texts, and may run where there is no clang, so this goes by commas and brackets alone.
std::vector<std::string> parameter_names_in(std::string_view text, std::string_view kernel, std::size_t count);

}  // namespace stridescope::cuda::python
