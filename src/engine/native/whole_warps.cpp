#include "engine/native/whole_warps.hpp"

#include <algorithm>
#include <utility>

#include "engine/interpret/barriers.hpp"

namespace stridescope::engine::native {

bool WholeWarps::take_warps() {
  if (std::exchange(block_.is_fresh, false)) {
    ready_ = all_;
    std::fill_n(at_.begin(), block_.info.warps, x_.run.kernel.entry_block);
    return true;
  }
  const Program& program = *x_.run.program;
  if (!can_run(x_)) return false;
  barrier_ = block_.barriers[0];
  exited_ = block_.exited_warps;
  ready_ = all_ & ~exited_ & ~barrier_.waiting;
  for (const unsigned index : SetBits(all_ & ~exited_)) {
    const Warp& warp = block_.warps[index];
    if (warp.paths.size() != 1 || warp.takes_turns || warp.ready != ((ready_ >> index & 1) != 0)) return false;
    const Path& path = warp.paths[0];
    const CompiledBlock& next = program.blocks[path.block];
    if ((warp.ready && path.state != Path::State::runnable) || path.partners != 0 || !next.exists ||
        warp.packing != next.packing)
      return false;
    at_[index] = path.block;
  }
  return true;
}

WholeWarps::Handover WholeWarps::run_warps() {
  Runner& runner = *x_.compiled;
  const bool all_are_there = block_.departures.empty() && exited_ == 0;
  Warp* const warps = block_.warps.data();
  const std::uint32_t count = block_.info.warps;
  std::uint64_t ready = ready_, arrived = barrier_.arrived;
  const auto hand_over = [&](std::uint32_t next_warp, const Stop* stop) {
    ready_ = ready;
    barrier_.arrived = barrier_.waiting = arrived;
    return Handover{next_warp, stop};
  };
  do {
    block_.woke_warps = false;
    for (std::uint32_t index = 0; index < count; ++index) {
      Warp& warp = warps[index];
      const std::uint64_t bit = std::uint64_t{1} << index;
      while ((ready & bit) != 0 && warp.budget > 0) {
        warp.paths.clear();
        const Stop& stop = runner.enter(warp, at_[index], warp.info.live);
        const bool meets = stop.kind == Stop::Kind::at_barrier && all_are_there && exit_count_ == 0 &&
                           (arrived == 0 || barrier_.site == stop.site);
        const bool ends = stop.kind == Stop::Kind::finished && arrived == 0;
        if (runner.lanes() != warp.info.live || !(meets || ends || stop.kind == Stop::Kind::paused) ||
            stop.next == kNoBlock)
          return hand_over(index + 1, &stop);
        at_[index] = stop.next;
        if (ends) exits_[exit_count_++] = static_cast<std::uint8_t>(index);
        if (ends || meets) ready &= ~bit;
        if (!meets) break;
        barrier_.site = stop.site;
        barrier_.aligned = stop.is_aligned;
        if ((arrived |= bit) != all_) break;
        ready = std::exchange(arrived, 0);
        block_.woke_warps = true;
      }
    }
  } while (block_.woke_warps);
  return hand_over(count, nullptr);
}

void WholeWarps::give_warps_back(const Handover& handover) {
  block_.is_plain &= exit_count_ == 0 && handover.stop == nullptr;
  block_.barriers[0] = {};
  for (const std::uint8_t index : std::span(exits_).first(exit_count_)) {
    Warp& warp = block_.warps[index];
    x_.warp = &warp;
    warp.ready = false;
    exit_lanes(x_, warp.info.live);
  }
  if (barrier_.arrived != 0) {
    block_.barriers[0] = barrier_;
    block_.barriers_used = 1;
  }
  for (const unsigned index : SetBits(all_ & ~block_.exited_warps)) {
    Warp& warp = block_.warps[index];
    warp.ready = (ready_ >> index & 1) != 0;
    if (handover.stop != nullptr && index + 1 == handover.next_warp) continue;
    warp.packing = x_.run.program->blocks[at_[index]].packing;
    warp.paths.clear();
    Path& path = warp.paths.emplace_back();
    path.block = at_[index];
    path.state = warp.ready ? Path::State::runnable : Path::State::at_barrier;
    path.lanes = warp.info.live;
  }
}

WholeWarps::Handover WholeWarps::run() {
  std::uint64_t instructions = 0;
  if (!block_.is_fresh) {
    for (const Warp& warp : block_.warps) instructions -= warp.instructions;
  }
  if (!take_warps()) {
    block_.is_plain = false;
    return {};
  }
  x_.compiled->turn_to_block(0);
  const Handover handover = run_warps();
  for (const Warp& warp : block_.warps) instructions += warp.instructions;
  x_.sm->instructions += instructions;
  if (exit_count_ + std::popcount(exited_) == block_.info.warps) {
    block_.exited_warps = all_;
    x_.progressed = true;
  } else {
    give_warps_back(handover);
  }
  if (handover.stop != nullptr) x_.warp = &block_.warps[handover.next_warp - 1];
  x_.compiled->leave(handover.stop, instructions);
  return handover;
}

}  // namespace stridescope::engine::native
