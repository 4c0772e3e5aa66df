// A short cut through a block's turn. A warp may run only a few instructions between two barriers, and then keeping
// the interpreter's account of paths and barriers would take most of the time. While warps stop only as a whole, at a
// plain barrier, at their end or at the end of their turn, that account is a few masks. The order is the same.
#pragma once

#include <array>
#include <cstdint>

#include "engine/native/runner.hpp"

namespace stridescope::engine::native {

class WholeWarps {
 public:
  // Where the engine has to go on: with a stop of the warp before `next_warp`, if there is one, and then from that
  // warp.
  struct Handover {
    std::uint32_t next_warp = 0;
    const Stop* stop = nullptr;
  };

  WholeWarps(Executor& x, ThreadBlock& block) : x_(x), block_(block), all_(low_bits(block.info.warps)) {}

  // A fresh block needs this to hold until it runs.
  static bool can_run(const Executor& x) {
    return x.compiled != nullptr && x.run.program->has_only_plain_barriers && x.compiled->is_willing();
  }

  // The warps have their budgets. Sets ThreadBlock::woke_warps if the current pass over them is not the last.
  Handover run();

 private:
  bool take_warps();
  Handover run_warps();
  void give_warps_back(const Handover& handover);

  Executor& x_;
  ThreadBlock& block_;
  std::uint64_t all_, ready_ = 0, exited_ = 0;
  Barrier barrier_;
  std::array<std::uint32_t, 64> at_;    // Each warp's next basic block.
  std::array<std::uint8_t, 64> exits_;  // Warps, in the order in which they have finished.
  unsigned exit_count_ = 0;
};

}  // namespace stridescope::engine::native
