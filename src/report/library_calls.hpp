// What the reports say about calls of libraries.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "advice/context.hpp"

namespace stridescope::report {

inline constexpr std::string_view kLibraryCallsHeading =
    "Library calls (computed on the host: estimated, not analysed)";

// "cublasSgemm at main.cu:40: about 2.7 ms in 2 calls (51 TFLOP/s)", the costliest first.
std::vector<std::string> library_call_lines(const advice::Context& context);

}  // namespace stridescope::report
