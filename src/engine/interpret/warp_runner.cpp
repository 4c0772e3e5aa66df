// The interpreter's loop. Of a warp's paths the one at the lowest block runs, which reconverges lanes without a
// stack, and lets them wait for each other at any point as they can since Volta.
#include "engine/interpret/warp_runner.hpp"

#include <algorithm>
#include <utility>

#include "engine/address_map.hpp"
#include "engine/interpret/barriers.hpp"
#include "engine/interpret/paths.hpp"
#include "engine/interpret/undefined_values.hpp"
#include "engine/native/runner.hpp"

namespace stridescope::engine {
namespace {

using State = Path::State;

constexpr std::uint32_t kNoBlock = ~0U;

// The lanes that a collective's member masks name, of those that have not exited.
LaneMask named_lanes(const Executor& x, const CodeBlock& block, LaneMask lanes) {
  const auto* const masks = x.lanes<std::uint32_t>(block.gate_operand);
  LaneMask named = masks[0];
  if ((block.gate_operand & kBankBits) != kConstantBank) {
    named = 0;
    for (const unsigned lane : SetBits(lanes)) named |= masks[lane];
  }
  return named & x.warp->info.live;
}

bool touches_global(const Executor& x, const CodeBlock& block) {
  const auto* const addresses = x.lanes<std::uint64_t>(block.gate_operand);
  for (const unsigned lane : SetBits(x.mask)) {
    if (space_of_generic(addresses[lane]) == Space::global) return true;
  }
  return false;
}

// The host predicts an indirect call mostly by its place. From one place it would often guess the next handler wrong;
// from a row of places, each of a hot block's operations has its own.
constexpr std::size_t kCallPlaces = 64;

template <std::size_t... kPlace>
const Op* run_from_many_places(Executor& x, const Op* op, std::index_sequence<kPlace...>) {
  static_cast<void>(((static_cast<void>(kPlace), op->run(x, *op), ++op != x.end) && ...));
  return op;
}

class WarpRunner {
 public:
  WarpRunner(Executor& x, Warp& warp) : x_(x), warp_(warp), blocks_(x.run.code.blocks.data()) {}

  void run(const native::Stop* stop) {
    if (stop != nullptr) take_over(*stop);
    while (warp_.ready && warp_.budget > stop_at_) {
      if (Path path; take_lowest(path)) {
        x_.compiled != nullptr ? run_compiled(path) : run_path(path);
      } else {
        settle();
      }
    }
    // A warp that has just come to a barrier arrives now, so that the others need not wait a round for it.
    const auto waits = [](const Path& path) { return path.state != State::runnable; };
    if (warp_.ready && std::ranges::all_of(warp_.paths, waits)) settle();
  }

 private:
  // Removes the runnable lanes at the lowest block, and notes the next such block.
  bool take_lowest(Path& taken) {
    std::vector<Path>& paths = warp_.paths;
    Path* lowest = nullptr;
    rival_ = kNoBlock;
    for (Path& path : paths) {
      if (path.state != State::runnable) continue;
      if (lowest != nullptr) rival_ = std::min(rival_, std::max(path.block, lowest->block));
      if (lowest == nullptr || path.block < lowest->block) lowest = &path;
    }
    if (lowest == nullptr) return false;
    taken = std::exchange(*lowest, paths.back());
    paths.pop_back();
    return true;
  }

  [[gnu::noinline]] void run_compiled(const Path& path) {
    if (x_.compiled->admits(path)) return take_over(x_.compiled->run(path, stop_at_));
    // The interpreter runs only this block, unless stopping after it could join lanes that it would otherwise pass by.
    if (std::ranges::all_of(warp_.paths, [](const Path& other) { return other.state == State::runnable; })) rival_ = 0;
    run_path(path);
  }

  [[gnu::noinline]] void take_over(const native::Stop& stop) {
    using Kind = native::Stop::Kind;
    const CodeBlock& block = blocks_[stop.block];
    switch (stop.kind) {
      case Kind::paused: return suspend(stop.block, x_.mask);
      case Kind::at_gate: return park(stop.block);
      case Kind::at_barrier: block.end[-1].run(x_, block.end[-1]); [[fallthrough]];
      case Kind::finished:
      case Kind::left: return leave(block, x_.counts[stop.block]);
      case Kind::interpret:
        rival_ = 0;
        run_path({.block = stop.block, .lanes = x_.mask}, x_.run.code.ops.data() + stop.op - block.begin);
        return x_.compiled->open_windows(stop.block);
    }
  }

  // Compiled code may have run the first operations of the first block.
  void run_path(const Path& path, std::ptrdiff_t done = 0) {
    Executor& x = x_;
    x.mask = path.lanes;
    x.partners = path.partners;
    x.unmasked_banks = 1U << kScratchBank | (path.lanes == warp_.info.live ? 1U << kWarpBank : 0);
    const auto active = static_cast<unsigned>(std::popcount(path.lanes));
    for (std::uint32_t index = path.block;;) {
      const CodeBlock& block = blocks_[index];
      if (block.gate != Gate::none && done == 0 && !pass_gate(block, index)) return;
      run_ops(block, block.begin + std::exchange(done, 0));
      x.partners = 0;
      BasicBlockCount& count = x.counts[index];
      ++count.executions;
      count.lanes += active;
      warp_.instructions += block.instructions;
      if (!x.run.block_delays.empty()) [[unlikely]]
        warp_.clock_offset += x.run.block_delays[index];
      warp_.budget -= std::max(block.instructions, 1U);

      index = block.next;
      if (block.exit == Exit::branch) {
        const LaneMask taken = x.mask & (block.negated ? ~x.predicate(block.condition) : x.predicate(block.condition));
        if (block.parts_from_barriers != Parting::neither) [[unlikely]]
          note_parting(x, block, taken);
        if (taken == x.mask) {
          index = block.taken;
        } else if (taken != 0) {
          ++count.divergent;
          suspend(block.taken, taken);
          return finish_stretch(block.next, x.mask & ~taken);
        }
      } else if (block.exit != Exit::jump) {
        return leave(block, count);
      }
      if (index >= rival_ || warp_.budget <= stop_at_ || x.interrupted) return finish_stretch(index, x.mask);
    }
  }

  void run_ops(const CodeBlock& block, const Op* op) {
    Executor& x = x_;
    if (warp_.undefined.empty()) [[likely]] {
      x.end = block.end;
      while (op != x.end) op = run_from_many_places(x, op, std::make_index_sequence<kCallPlaces>());
      if (x.loaded_undefined.empty()) [[likely]]
        return;
    }
    run_tracking_undefined(x, block, op);
  }

  void suspend(std::uint32_t block, LaneMask lanes) {
    add_path(warp_, {.block = block, .state = x_.interrupted ? State::yielded : State::runnable, .lanes = lanes});
  }

  void finish_stretch(std::uint32_t block, LaneMask lanes) {
    x_.interrupted |= warp_.takes_turns && warp_.budget <= stop_at_ && lanes != warp_.info.live;
    suspend(block, lanes);
    x_.interrupted = false;
  }

  void leave(const CodeBlock& block, BasicBlockCount& count) {
    if (block.exit == Exit::finish) {
      exit_lanes(x_, x_.mask);
    } else if (block.exit == Exit::barrier) {
      add_path(warp_, {.block = block.next, .state = State::at_barrier, .barrier = x_.barrier, .lanes = x_.mask});
    } else {
      count.divergent += follow_targets(block) > 1 ? 1 : 0;
    }
    x_.interrupted = false;
  }

  // Returns how many ways the lanes went.
  unsigned follow_targets(const CodeBlock& block) {
    const auto* const keys = x_.lanes<std::uint32_t>(block.condition);
    unsigned ways = 0;
    for (LaneMask remaining = x_.mask; remaining != 0; ++ways) {
      const std::uint32_t key = keys[std::countr_zero(remaining)];
      LaneMask same = 0;
      for (const unsigned lane : SetBits(remaining)) same |= LaneMask{keys[lane] == key} << lane;
      remaining &= ~same;
      const auto target = std::ranges::lower_bound(block.targets, std::pair(key, 0U));
      if (target != block.targets.end() && target->first == key) {
        suspend(target->second, same);
      } else {
        x_.abort(Outcome::End::trap);
        exit_lanes(x_, same);
      }
    }
    return ways;
  }

  bool pass_gate(const CodeBlock& block, std::uint32_t index) {
    if (block.gate == Gate::collective) {
      if (x_.partners != 0 || x_.mask == warp_.info.live || (named_lanes(x_, block, x_.mask) & ~x_.mask) == 0)
        return true;
      add_path(warp_, {.block = index, .state = State::at_collective, .lanes = x_.mask});
      return false;
    }
    if (x_.sm->reductions != nullptr) return true;
    if (block.gate == Gate::ordered_if_global && !touches_global(x_, block)) return true;
    if (x_.ordered_phase) {
      stop_at_ = std::max<std::int64_t>(warp_.budget - kOrderedStretch, 0);
      return true;
    }
    park(index);
    return false;
  }

  void park(std::uint32_t block) {
    suspend(block, x_.mask);
    warp_.ready = false;
    x_.sm->parked.emplace_back(x_.block, &warp_);
  }

  // No path can run, so the warp has to wake some, or else wait as a whole.
  void settle() {
    if (meet_at_collectives(false)) return;
    if (wake(warp_, State::yielded)) {
      warp_.budget = 0;
      return;
    }
    if (meet_at_collectives(true)) return;
    warp_.ready = false;
    if (warp_.paths.empty()) return;
    const std::uint8_t barrier = warp_.paths[0].barrier;
    if (std::ranges::all_of(warp_.paths, [&](const Path& path) { return path.barrier == barrier; }))
      arrive(x_, barrier, true);
  }

  // Lanes may meet from different instructions. If those that a mask names can never come, the others go on without
  // them when `forced`, and that is a fault.
  bool meet_at_collectives(bool forced) {
    LaneMask waiting = 0;
    for (const Path& path : warp_.paths) waiting |= path.state == State::at_collective ? path.lanes : 0;
    LaneMask met = 0;
    for (const Path& path : warp_.paths) {
      if (path.state != State::at_collective) continue;
      const LaneMask named = named_lanes(x_, blocks_[path.block], path.lanes) | path.lanes;
      if ((named & ~waiting) != 0 && !forced) continue;
      if ((named & ~waiting) != 0) report_absent(path, named & ~waiting);
      met = named & waiting;
      break;
    }
    if (met == 0) return false;
    warp_.exchanged.resize(x_.width);
    warp_.unannounced |= met;
    for (Path& path : warp_.paths) {
      if (path.state != State::at_collective || (path.lanes & met) == 0) continue;
      const CodeBlock& block = blocks_[path.block];
      for (const unsigned lane : SetBits(path.lanes))
        warp_.exchanged[lane] = x_.lane_value(block.exchanged, block.exchanged_class, lane);
      path.state = State::runnable;
      path.partners = met | path.lanes;
    }
    return true;
  }

  void report_absent(const Path& path, LaneMask absent) const {
    const auto& basic_blocks = x_.run.kernel.basic_blocks;
    Fault fault{.kind = Fault::Kind::barrier_divergence,
                .site = basic_blocks[path.block].first_site,
                .count = static_cast<std::uint64_t>(std::popcount(absent)),
                .thread = x_.thread(std::countr_zero(absent))};
    for (const Path& other : warp_.paths) {
      if ((other.lanes & absent) != 0) fault.related_site = basic_blocks[other.block].first_site - 1;
    }
    x_.report(fault);
  }

  Executor& x_;
  Warp& warp_;
  const CodeBlock* blocks_;
  std::uint32_t rival_ = kNoBlock;
  std::int64_t stop_at_ = 0;
};

}  // namespace

void run_warp(Executor& x, Warp& warp, const native::Stop* stop) {
  x.warp = &warp;
  x.banks[kWarpBank] = reinterpret_cast<std::uintptr_t>(warp.registers);
  const std::uint64_t before = warp.instructions;
  WarpRunner(x, warp).run(stop);
  x.sm->instructions += warp.instructions - before;
}

}  // namespace stridescope::engine
