// Prices changes to a program's launches, copies and allocations, by placing a stretch of its steps again with each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/gpu/timeline/schedule.hpp"

namespace stridescope::replay {

struct TimelineFix {
  std::uint32_t activity = 0;
  profile::Saving saving;  // Without its line and names.
};

// `before` is the schedule up to the first of the steps, whose number is `first`.
std::vector<TimelineFix> timeline_fixes(const device::Gpu& gpu, const analysis::TimelineSchedule& before,
                                        std::span<const analysis::TimelineStep> steps, std::uint64_t first);

}  // namespace stridescope::replay
