// Keeping every lane, warp and SM busy until the end.
#include <algorithm>
#include <cmath>

#include "replay/gpu/proposals.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::BasicBlockCounters;
using analysis::Count;

// Bounds checks and the last steps of a reduction idle some lanes and warps in nearly every kernel.
constexpr double kBusyEnough = 0.7, kUnevenBlocks = 1.5, kUnevenWarps = 2, kUnevenWarpsOfATeam = 4;
// Perfectly even work is more than a program can reach, so alone it has to promise more.
constexpr double kWorthEvening = 0.85, kWorthAnIdeal = 0.65;

// A block whose size is no multiple of the warp's has idle lanes without any branch.
double lanes_in_a_warp(const Study& study) {
  const auto threads = static_cast<double>(study.measured.launch.block.count());
  return threads / std::ceil(threads / study.kernel.warp_width);
}

// A loop that the lanes of a warp enter together and leave at different trips.
bool has_ragged_end(const Study& study, const LoopFacts& loop) {
  const std::vector<BasicBlockCounters>& blocks = study.measured.counters.basic_blocks;
  return !loop.synchronises && loop.lanes < kBusyEnough * lanes_in_a_warp(study) &&
         blocks[loop.latch].divergent + blocks[loop.header].divergent > loop.visits / 4;
}

// Lanes of several warps come together in fewer, though no block can do with less than one.
void pack_lanes(Work& work, double lanes, const std::function<bool(std::uint32_t)>& chosen) {
  const double warps = std::ceil(work.shape.threads / lanes);
  std::vector<double> factors(work.counters.basic_blocks.size(), 1);
  for (std::uint32_t index = 0; index < factors.size(); ++index) {
    BasicBlockCounters& block = work.counters.basic_blocks[index];
    if (block.executions == 0 || !chosen(index)) continue;
    const double least = std::min(block.executions, std::max(work.counters.blocks, block.executions / warps));
    factors[index] = std::clamp(block.lanes / lanes, least, block.executions) / block.executions;
    block.executions *= factors[index];
  }
  // The lanes still touch the same places.
  for (AccessCounters& access : work.counters.accesses) {
    const double factor = factors[work.kernel().sites[access.site].basic_block], passes = access[Count::wavefronts];
    scale_requests(access, factor);
    if (access.space == engine::Space::global) access[Count::wavefronts] = passes;
  }
}

}  // namespace

std::optional<Candidate> even_out_work(Study& study) {
  if (study.loops.empty()) return std::nullopt;
  const analysis::Balance& balance = study.measured.counters.balance;
  const LoopFacts& busiest = *std::ranges::max_element(study.loops, {}, &LoopFacts::instructions);
  const bool ragged = has_ragged_end(study, busiest);
  if (!ragged && balance.longest_block < kUnevenBlocks &&
      balance.slowest_warp < (cooperates(study.kernel) ? kUnevenWarpsOfATeam : kUnevenWarps))
    return std::nullopt;

  Edit even{.change = {.rule = profile::Rule::uneven_work, .details = profile::EvenOutWork{}}};
  even.change.related = {busiest.where};
  even.regroups_work = true;
  even.restate = [&busiest, ragged, lanes = lanes_in_a_warp(study)](Work& work) {
    if (ragged) pack_lanes(work, lanes, [&](std::uint32_t block) { return busiest.holds(block); });
    work.counters.balance = {};
  };
  Best ideal(study.evaluator);
  ideal.consider(std::move(even));
  const double now = study.measured.price.duration_ns;
  if (!ideal.get() || ideal.get()->result.price.duration_ns > kWorthEvening * now ||
      !is_worth_rewriting(study.measured, *ideal.get()))
    return std::nullopt;

  // Sharing the long loops out is an edit to the kernel alone, so it comes first.
  std::optional<Candidate> spread = give_rows_to_warps(study, profile::Rule::uneven_work);
  if (!spread) spread = give_loops_to_more_threads(study, profile::Rule::uneven_work);
  if (spread && spread->result.price.duration_ns < kWorthEvening * now) return spread;
  return ideal.get()->result.price.duration_ns < kWorthAnIdeal * now ? ideal.get() : std::nullopt;
}

std::optional<Candidate> group_lanes(Study& study) {
  const double lanes = lanes_in_a_warp(study);
  double slots = 0, active = 0, splits = 0;
  for (std::size_t index = 0; index < study.kernel.basic_blocks.size(); ++index) {
    const BasicBlockCounters& block = study.measured.counters.basic_blocks[index];
    const double sites = study.kernel.basic_blocks[index].end_site - study.kernel.basic_blocks[index].first_site;
    slots += sites * block.executions * lanes;
    active += sites * block.lanes;
    splits += block.divergent;
  }
  if (splits == 0 || active >= kBusyEnough * slots) return std::nullopt;
  Edit edit{.change = {.rule = profile::Rule::divergence, .details = profile::GroupLanes{}}};
  edit.regroups_work = true;
  edit.restate = [lanes](Work& work) { pack_lanes(work, lanes, [](std::uint32_t) { return true; }); };
  Best best(study.evaluator);
  best.consider(std::move(edit));
  return best.get();
}

}  // namespace stridescope::replay
