// Runs a launch as a command: collects the bytes that it uses where they matter, and tells the rest of the folder.
#pragma once

#include <vector>

#include "analysis/gpu/timeline/step.hpp"
#include "runtime/queues/job.hpp"

namespace stridescope::runtime {

Result run(KernelLaunch& launch, Job& job, analysis::TimelineStep& step, analysis::Footprint& footprint);

// Also for a library's call. The footprint is sorted by allocation. One that is not whole is a part of the truth, and
// may be empty.
void note_kernel(const Activity& activity, const std::vector<engine::Touch>& touched,
                 const analysis::Footprint& footprint, bool is_whole, analysis::TimelineStep& step);

}  // namespace stridescope::runtime
