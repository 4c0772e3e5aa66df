// The JSON of `stridescope occupancy`, and the comparison of two such files.
#pragma once

#include <span>

#include "cli/occupancy/assessment.hpp"

namespace stridescope::cli {

std::string occupancy_json(const device::Gpu& gpu, std::span<const Assessment> results,
                           const std::vector<std::string>& failures);

// As against a profile.
bool holds_occupancy(const std::string& file);

// Prints what changed. Returns 1 if some kernel or shader has lost a step of occupancy, or has begun to spill.
int compare_occupancy(const std::string& before_file, const std::string& after_file);

}  // namespace stridescope::cli
