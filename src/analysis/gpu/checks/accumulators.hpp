#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/gpu/checks/def_use_graph.hpp"

namespace stridescope::analysis::checks {

// Pairs of a wgmma and a site that computes with its result, with no wait for its group on any path between them.
// Compilers move such registers about freely, so a move is no use.
std::vector<std::pair<std::uint32_t, std::uint32_t>> early_accumulator_uses(const engine::Kernel& kernel,
                                                                            const DefUseGraph& graph);

}  // namespace stridescope::analysis::checks
