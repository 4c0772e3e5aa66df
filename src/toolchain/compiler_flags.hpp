// What stridescope adds to a compiler's command line, for `run` and `build` alike.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace stridescope::toolchain {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

// With the words of each @file and --options-file in its place. CMake puts include folders and libraries in such files.
Words with_options_files(const Words& flags, const std::filesystem::path& folder);

// For clang, before the user's flags: what GCC 12 compiles with a warning is no error either.
Words lenient_flags();

// For clang, after the user's flags: the pass, and the library that its code calls.
Words instrumenting_flags();
Words instrumented_link_flags();

// For nvcc: PTX for a virtual architecture such as "90" or "90a", and the names that newer toolkits have dropped.
Words ptx_flags(const std::string& architecture);
Words cuda_legacy_flags();
// For nvcc: the host's line tables, which name allocations and unsupported calls. A later -g still gives more.
inline constexpr const char* kHostLinesFlag = "-Xcompiler=-g1";
// A folder in which -lcuda, -lcudart, -lcublas and the like, static or not, stand for our libraries.
std::filesystem::path cuda_link_folder();

}  // namespace stridescope::toolchain
