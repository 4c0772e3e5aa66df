// The PTX in a cubin has lost its .file and .loc directives, but the cubin's line tables say where each machine
// instruction comes from, both in that PTX and in the source.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace stridescope::toolchain {

// Says whether a file is a library's, whose inlined code goes to the line that calls it.
using IsLibraryFile = std::function<bool(std::string_view)>;

// The cubin's PTX with its source lines put back. Throws Error if nvdisasm is missing.
std::string with_lines_of_cubin(std::string_view ptx, std::string_view cubin, const IsLibraryFile& is_library);

// The same from the output of `nvdisasm -c -gi -gp`.
std::string with_lines_of_listing(std::string_view ptx, std::string_view listing, const IsLibraryFile& is_library);

}  // namespace stridescope::toolchain
