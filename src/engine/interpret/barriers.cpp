#include "engine/interpret/barriers.hpp"

#include <algorithm>

#include "engine/interpret/cluster.hpp"
#include "engine/interpret/paths.hpp"

namespace stridescope::engine {
namespace {

bool reaches(const Kernel& kernel, std::uint32_t from, std::uint32_t to) {
  std::vector<bool> seen(kernel.basic_blocks.size());
  for (std::vector<std::uint32_t> pending{from}; !pending.empty();) {
    const BasicBlock& block = kernel.basic_blocks[pending.back()];
    pending.pop_back();
    for (const std::uint32_t next : block.successors) {
      if (next == to) return true;
      if (!seen[next]) pending.push_back(next);
      seen[next] = true;
    }
  }
  return false;
}

// The card does not wait for threads that have exited. Only the source tells whether they returned early or skipped
// the barrier, since the compiler merges the two paths' ends.
void check_departures(Executor& x, const Barrier& barrier) {
  const Kernel& kernel = x.run.kernel;
  const std::uint32_t here = kernel.sites[barrier.site].basic_block;
  for (const ThreadBlock::Departure& departure : x.block->departures) {
    Fault fault{.kind = Fault::Kind::barrier_skipped,
                .site = barrier.site,
                .count = 1,
                .thread = {x.block->info.index, departure.thread}};
    if (departure.parting_site != kNoSite) fault.related_site = departure.parting_site;
    if (departure.last_store_site != kNoSite && !x.sm->faults.contains(key_of(fault))) {
      const std::uint32_t work = kernel.sites[departure.last_store_site].basic_block;
      fault.worked_on = work > here && reaches(kernel, here, work) && !reaches(kernel, work, here);
    }
    x.report(fault);
  }
  x.block->departures.clear();
}

void complete_if_ready(Executor& x, unsigned id) {
  ThreadBlock& block = *x.block;
  Barrier& barrier = block.barriers[id];
  const bool whole_block = barrier.expected_warps == 0;
  const std::uint64_t excused = whole_block ? block.exited_warps : 0;
  const unsigned expected = whole_block ? block.info.warps : barrier.expected_warps;
  if (barrier.arrived == 0 || static_cast<unsigned>(std::popcount(barrier.arrived | excused)) < expected) return;

  if (whole_block && !block.departures.empty()) check_departures(x, barrier);
  for (Observer* observer : x.observers) {
    observer->barrier(block.info, barrier.site, barrier.arrived | excused, barrier.waiting | excused);
  }
  for (const unsigned index : SetBits(barrier.waiting)) {
    Warp& warp = block.warps[index];
    warp.true_votes = barrier.true_votes;
    warp.votes = barrier.votes;
    warp.ready = true;
    wake(warp, Path::State::at_barrier);
  }
  if (x.run.check_definedness) block.shared.defined.extend_prefix();
  block.woke_warps = true;
  barrier = {};
}

}  // namespace

Barrier& enter_barrier(Executor& x, const Op& op, unsigned id, unsigned threads, bool aligned) {
  x.barrier = static_cast<std::uint8_t>(id % kBarriers);
  x.block->barriers_used = std::max(x.block->barriers_used, x.barrier + 1U);
  Barrier& barrier = x.block->barriers[x.barrier];
  if (barrier.site == kNoSite) {
    barrier.site = op.site;
    barrier.aligned = aligned;
    barrier.expected_warps = static_cast<std::uint32_t>(divide_up(threads, x.width));
  }
  // Compilers copy a barrier into several branches, so it is the source line that has to agree.
  if (barrier.site != op.site && aligned && barrier.aligned && threads == 0 &&
      x.run.kernel.line_of(barrier.site) != x.run.kernel.line_of(op.site)) {
    x.report({.kind = Fault::Kind::barrier_divergence,
              .site = std::min(op.site, barrier.site),
              .related_site = std::max(op.site, barrier.site),
              .count = static_cast<std::uint64_t>(std::popcount(x.mask)),
              .thread = x.thread(x.first_lane())});
  }
  return barrier;
}

void enter_warpgroup_barrier(Executor& x, const Op& op) {
  x.barrier = static_cast<std::uint8_t>(kBarriers + x.warp->info.index / kWarpgroupWarps % kMostWarpgroups);
  x.block->barriers_used = std::max(x.block->barriers_used, x.barrier + 1U);
  Barrier& barrier = x.block->barriers[x.barrier];
  barrier.site = op.site;
  barrier.expected_warps = kWarpgroupWarps;
}

void arrive(Executor& x, unsigned id, bool waits) {
  Barrier& barrier = x.block->barriers[id];
  const std::uint64_t bit = std::uint64_t{1} << x.warp->info.index;
  barrier.arrived |= bit;
  if (waits) barrier.waiting |= bit;
  complete_if_ready(x, id);
}

void note_parting(Executor& x, const CodeBlock& block, LaneMask taken) {
  const LaneMask lanes = block.parts_from_barriers == Parting::if_taken ? taken : x.mask & ~taken;
  if (lanes == 0) return;
  const BasicBlock& sites = x.run.kernel.basic_blocks[&block - x.run.code.blocks.data()];
  // A guarded return has a block of its own, after the one that tests the guard.
  const bool ends_in_branch =
      sites.end_site > sites.first_site && x.run.kernel.sites[sites.end_site - 1].is(SiteKind::branch);
  x.warp->partings.emplace_back(lanes, sites.end_site - (ends_in_branch ? 1 : 0));
}

void exit_lanes(Executor& x, LaneMask lanes) {
  Warp& warp = *x.warp;
  ThreadBlock& block = *x.block;
  const std::uint32_t store = (warp.last_store_lanes & lanes) != 0 ? warp.last_store_site : kNoSite;
  const auto depart = [&](LaneMask some, std::uint32_t parting) {
    if (some == 0) return;
    if (block.departures.empty() || block.departures.back().last_store_site != store ||
        block.departures.back().parting_site != parting)
      block.departures.push_back({x.thread(std::countr_zero(some)).thread, store, parting});
  };
  LaneMask others = lanes;
  for (const auto& [parted, site] : warp.partings) {
    depart(lanes & parted, site);
    others &= ~parted;
  }
  depart(others, kNoSite);
  warp.info.live &= ~lanes;
  x.progressed = true;
  if (x.run.kernel.has_cluster_barrier) complete_cluster_barrier_if_ready(x);
  if (warp.info.live != 0) return;
  block.exited_warps |= std::uint64_t{1} << warp.info.index;
  for (unsigned id = 0; id < block.barriers_used; ++id) {
    if (block.barriers[id].arrived != 0) complete_if_ready(x, id);
  }
}

}  // namespace stridescope::engine
