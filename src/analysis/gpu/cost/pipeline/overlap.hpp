// The time of a launch with bulk copies or wgmma, whose warps do not wait for what they issue.
#pragma once

#include <optional>

#include "analysis/gpu/cost/price.hpp"

namespace stridescope::analysis {

// Corrects the duration and the bounds of a price. `machine_instructions` are those of the counted blocks.
void price_overlap(const device::Gpu& gpu, const engine::Kernel& kernel, const LaunchShape& shape,
                   const Counters& counters, double machine_instructions, Price& price);

std::optional<profile::PipelineFacts> pipeline_facts(const device::Gpu& gpu, const CompiledKernel& compiled,
                                                     const LaunchShape& shape, const Counters& counters,
                                                     const Price& price);

}  // namespace stridescope::analysis
