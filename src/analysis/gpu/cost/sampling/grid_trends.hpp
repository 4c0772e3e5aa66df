// What blocks from all over the grid show, and a few windows cannot: how the work varies, and where each array is used.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "analysis/gpu/cost/counters.hpp"
#include "engine/launch.hpp"

namespace stridescope::analysis {

// With more blocks than this, an SM runs so many that they even out.
inline constexpr std::uint64_t kMostWeighedBlocks = 16384;
// Blocks are alike if none does more than this times the mean.
inline constexpr double kAlikeBlocks = 1.05;

struct GridTrends {
  std::vector<Balance::BlockWork> blocks;  // For the whole grid, each like the nearest that ran. Empty if very many.
  // By an allocation's id: the share of it that is in use at one moment, if blocks move through it in their order.
  std::map<std::uint32_t, double> bands;

  double band_of(const engine::Allocation& allocation) const;
};

// Gives a sample's counters the grid's own unevenness.
void take_balance(const GridTrends& trends, Balance& balance);

class TrendObserver final : public engine::LaunchObserver {
 public:
  // The launch must list its blocks.
  explicit TrendObserver(const engine::Launch& launch);
  ~TrendObserver() override;

  engine::Observer& observer(unsigned thread) override;
  GridTrends finish(const engine::Outcome& outcome) const;

 private:
  // Of the offsets that were accessed in one allocation.
  struct Moments {
    std::uint32_t allocation = 0;
    double count = 0, sum = 0, squares = 0, lowest = 0, highest = 0;
  };
  struct Block {
    Balance::BlockWork work;
    std::vector<Moments> arrays;
  };
  class Thread;

  std::map<std::uint32_t, double> find_bands() const;

  std::uint64_t grid_blocks_;
  std::map<std::uint64_t, Block> blocks_;
  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace stridescope::analysis
