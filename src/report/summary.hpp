// What every format says about a profile, worded once.
#pragma once

#include <string>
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
