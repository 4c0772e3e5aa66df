#include "analysis/gpu/cost/measure/block_totals.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/gpu/cost/sampling/grid_trends.hpp"

namespace stridescope::analysis {

std::vector<Balance::BlockWork> BlockTotals::room_for(const engine::Launch& launch) {
  const std::uint64_t blocks = launch.blocks_to_run();
  return std::vector<Balance::BlockWork>(!launch.blocks && blocks > 1 && blocks <= kMostWeighedBlocks ? blocks : 0);
}

void BlockTotals::add(const engine::BlockInfo& block, std::span<const std::uint64_t> warp_instructions,
                      std::span<Balance::BlockWork> each_block) {
  const std::uint64_t total = std::reduce(warp_instructions.begin(), warp_instructions.end());
  const std::uint64_t longest = std::ranges::max(warp_instructions);
  ++blocks_;
  warps_ += warp_instructions.size();
  instructions_ += total;
  longest_warps_ += longest;
  longest_warp_ = std::max(longest_warp_, longest);
  if (block.index < each_block.size())
    each_block[block.index] = {static_cast<float>(total), static_cast<float>(longest)};
}

void BlockTotals::add(const BlockTotals& other) {
  blocks_ += other.blocks_;
  warps_ += other.warps_;
  instructions_ += other.instructions_;
  longest_warps_ += other.longest_warps_;
  longest_warp_ = std::max(longest_warp_, other.longest_warp_);
}

Balance BlockTotals::balance(std::vector<Balance::BlockWork> each_block) const {
  if (instructions_ == 0) return {};
  const auto mean = [](std::uint64_t sum, std::uint64_t count) {
    return static_cast<double>(sum) / static_cast<double>(count);
  };
  Balance balance{.slowest_warp = mean(longest_warps_, blocks_) / mean(instructions_, warps_),
                  .longest_block = static_cast<double>(longest_warp_) / mean(longest_warps_, blocks_)};
  if (each_block.size() != blocks_) return balance;
  const double heaviest = std::ranges::max(each_block, {}, &Balance::BlockWork::total).total;
  if (std::max(balance.longest_block, heaviest / mean(instructions_, blocks_)) > kAlikeBlocks)
    balance.blocks = std::move(each_block);
  return balance;
}

BalanceObserver::BalanceObserver(const engine::Launch& launch)
    : each_block_(BlockTotals::room_for(launch)), threads_(std::max(launch.threads, 1U)) {
  for (Thread& thread : threads_) thread.each_block = each_block_;
}

Balance BalanceObserver::finish() {
  BlockTotals all;
  for (const Thread& thread : threads_) all.add(thread.totals);
  return all.balance(std::move(each_block_));
}

}  // namespace stridescope::analysis
