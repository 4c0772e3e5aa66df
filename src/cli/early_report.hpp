// While a GPU program runs for long, says how far it is and what has been found so far.
#pragma once

#include <filesystem>
#include <thread>

namespace stridescope::cli {

// Reports to stderr from the records in the run folder, until the thread is destroyed.
std::jthread report_early(const std::filesystem::path& run_folder, bool suggests_quick);

}  // namespace stridescope::cli
