// `stridescope occupancy` on the terminal.
#pragma once

#include <span>

#include "cli/occupancy/assessment.hpp"

namespace stridescope::cli {

// Resources, occupancy, the next step and the findings.
std::string summary(const device::Gpu& gpu, const Assessment& result);
// The source, with the live registers beside each line.
std::string register_listing(const profile::RegisterUse& use);
// A row for each shader.
std::string shader_table(const device::Gpu& gpu, std::span<const Assessment> results);

}  // namespace stridescope::cli
