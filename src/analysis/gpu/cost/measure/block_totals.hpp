// How evenly a launch's instructions are spread over its warps and blocks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/gpu/cost/counters.hpp"
#include "engine/launch.hpp"

namespace stridescope::analysis {

class BlockTotals {
 public:
  // Room for the work of each block, if the launch runs all and has few enough.
  static std::vector<Balance::BlockWork> room_for(const engine::Launch& launch);

  void add(const engine::BlockInfo& block, std::span<const std::uint64_t> warp_instructions,
           std::span<Balance::BlockWork> each_block);
  void add(const BlockTotals& other);
  Balance balance(std::vector<Balance::BlockWork> each_block) const;

 private:
  std::uint64_t blocks_ = 0, warps_ = 0, instructions_ = 0, longest_warps_ = 0, longest_warp_ = 0;
};

// It needs only the ends of blocks, so it can follow a launch that runs compiled.
class BalanceObserver final : public engine::LaunchObserver {
 public:
  explicit BalanceObserver(const engine::Launch& launch);

  engine::Observer& observer(unsigned thread) override { return threads_[thread]; }
  Balance finish();

 private:
  struct alignas(64) Thread final : engine::Observer {
    void block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) override {
      totals.add(block, instructions, each_block);
    }
    bool follows(const engine::Access& /*load*/) const override { return false; }

    BlockTotals totals;
    std::span<Balance::BlockWork> each_block;
  };

  std::vector<Balance::BlockWork> each_block_;
  std::vector<Thread> threads_;
};

}  // namespace stridescope::analysis
