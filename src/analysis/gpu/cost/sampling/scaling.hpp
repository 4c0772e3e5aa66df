// Lets the counters of a sample, or of another launch, stand for a launch of which only the executions are known.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/gpu/cost/counters.hpp"
#include "analysis/gpu/cost/sampling/grid_trends.hpp"
#include "engine/launch.hpp"

namespace stridescope::analysis {

using Executions = std::vector<BasicBlockCounters>;  // For each of Kernel::basic_blocks.

// What a run executed, with the turns of loops that it left out, times a factor.
Executions executions_of(const engine::Outcome& outcome, double factor = 1);

double instructions_of(const engine::Kernel& kernel, const Executions& executions);

// Each access grows as the executions of its basic block do.
void scale_to(Counters& counters, const engine::Kernel& kernel, Executions executions, double blocks);

// A sample's atomics crowd on the few addresses that its blocks use. Where other blocks use others, the crowding does
// not grow with them. `counters` have been scaled up from the share `sampled` of the blocks.
void thin_out_contention(Counters& counters, const GridTrends& trends, double sampled, double l2_slices);

// The share of the executed accesses that are in code for which `counters` has nothing.
double unseen_share(const Counters& counters, const engine::Kernel& kernel, const Executions& executions);

// How a few blocks of a launch use memory. Launches with like signatures are taken to fare alike in the caches.
class AccessSignature {
 public:
  explicit AccessSignature(const Counters& counters);

  bool is_like(const AccessSignature& other) const;

 private:
  struct Spread {
    double requests = 0, passes = 0;
  };

  std::map<std::uint32_t, Spread> spreads_;  // By site.
  double lines_spanned_ = 0;
};

}  // namespace stridescope::analysis
