// Finds what a build compiled without stridescope's pass, by looking at the files that it left.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace stridescope::cli {

// Looks in the working folder and wherever the command's words point. Empty if all new code is instrumented.
std::string warning_of_escaped_code(const std::vector<std::string>& command, std::filesystem::file_time_type started);

}  // namespace stridescope::cli
