// The time of a launch with bulk copies or wgmma, whose warps do not wait for what they issue.
#pragma once

#include <optional>

#include "analysis/gpu/cost/price.hpp"

namespace stridescope::analysis {

struct Launched;
struct Workload;

// Corrects the duration and the bounds of a price.
void price_overlap(const Launched& launch, const Workload& work, std::uint64_t blocks, Price& price);

std::optional<profile::PipelineFacts> pipeline_facts(const device::Gpu& gpu, const CompiledKernel& compiled,
                                                     const LaunchShape& shape, const Counters& counters,
                                                     const Price& price);

}  // namespace stridescope::analysis
