// What every format says about a profile, worded once.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "advice/context.hpp"

namespace stridescope::report {

// "h100 (validated against the hardware), warm caches": one for each device that was used.
std::vector<std::string> setup_lines(const profile::Profile& profile);
// Why the figures may not be the whole truth: an unfinished or failed run, checks turned off.
std::vector<std::string> caveats(const profile::Profile& profile);

std::vector<const profile::Kernel*> kernels_by_time(const profile::Profile& profile);
// "product<<<(24,96),(32,8)>>>", or the global and local sizes for OpenCL.
std::string launch_text(const profile::Kernel& kernel);
// "about 1.9 ms in 2 launches, limited by DRAM bandwidth"
std::string cost_text(const profile::Kernel& kernel);
// "5.2x its floor of 4 us, set by float arithmetic; 120 of 3,251 GB/s, 9.1 of 66.9 TFLOP/s". Empty without a floor.
std::string floor_text(const profile::Kernel& kernel);
// The share of the longest launch for which each unit is busy, the busiest first.
std::vector<std::pair<profile::Limit, double>> unit_loads(const profile::Kernel& kernel);
// "busy: DRAM bandwidth 91%, L2 reads 40%"
std::string units_text(const profile::Kernel& kernel);
// One for each of the costliest grids and blocks, if the kernel had several.
std::vector<std::string> shape_lines(const profile::Kernel& kernel, std::size_t most);
// Each instruction, after the number of times that warps executed it in the first launch.
std::vector<std::string> machine_lines(const profile::Line& line);
// Accesses, and then the misses at each level with their ranges and classes.
std::vector<std::string> cpu_lines(const profile::Profile& profile);
// "3,072 sectors (8x the ideal)"
std::string line_text(const profile::Line& line);

// "88% of the time"
std::string share_text(const profile::Finding& finding);
std::string_view rule_summary(profile::Rule rule);
// "Fixes 1 and 2 are both needed. Replayed together: ..."
std::string combined_text(const profile::CombinedFix& combined, const advice::Context& context);

}  // namespace stridescope::report
