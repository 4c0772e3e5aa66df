#include "engine/interpret/cluster.hpp"

#include <span>

namespace stridescope::engine {
namespace {

std::span<ThreadBlock* const> blocks_of(const Executor& x) {
  return x.block->cluster.empty() ? std::span(&x.block, 1) : std::span<ThreadBlock* const>(x.block->cluster);
}

// Starts the next phase, if some threads have arrived and all others have exited.
bool complete(const Executor& x) {
  LaneMask arrived = 0;
  for (const ThreadBlock* block : blocks_of(x)) {
    for (const Warp& warp : block->warps) {
      if ((warp.info.live & ~warp.at_cluster_barrier) != 0) return false;
      arrived |= warp.at_cluster_barrier;
    }
  }
  for (ThreadBlock* block : blocks_of(x)) {
    for (Warp& warp : block->warps) warp.at_cluster_barrier = 0;
  }
  return arrived != 0;
}

void announce(const Executor& x, std::uint32_t site, LaneMask lanes, PhaseEvent::Kind kind, bool completes) {
  const PhaseEvent event{&x.warp->info, lanes, site, kind, &blocks_of(x)[0]->info, PhaseEvent::kClusterBarrier,
                         completes};
  for (Observer* observer : x.observers) observer->phase(event);
}

}  // namespace

void arrive_at_cluster_barrier(Executor& x, const Op& op) {
  x.warp->at_cluster_barrier |= x.mask;
  x.progressed = true;
  announce(x, op.site, x.mask, PhaseEvent::Kind::arrive, complete(x));
}

bool passes_cluster_barrier(Executor& x, const Op& op) {
  if ((x.warp->at_cluster_barrier & x.mask) == 0) {
    announce(x, op.site, x.mask, PhaseEvent::Kind::pass, false);
    return true;
  }
  x.warp->poll_site = op.site;
  x.interrupted = true;
  return false;
}

void complete_cluster_barrier_if_ready(Executor& x) {
  if (complete(x)) announce(x, 0, 0, PhaseEvent::Kind::arrive, true);
}

}  // namespace stridescope::engine
