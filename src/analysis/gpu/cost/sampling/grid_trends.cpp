#include "analysis/gpu/cost/sampling/grid_trends.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

namespace stridescope::analysis {
namespace {

constexpr std::size_t kMostArrays = 64, kFewestBlocksOfATrend = 8;
constexpr double kDeviationsInABand = 4;

// A least-squares line through weighted points.
struct Regression {
  double weight = 0, t = 0, x = 0, tt = 0, xx = 0, tx = 0;

  double residual() const {
    const double of_t = tt - t * t / weight, of_x = xx - x * x / weight, shared = tx - t * x / weight;
    return std::sqrt(std::max(of_x - (of_t > 0 ? shared * shared / of_t : 0), 0.0) / weight);
  }
};

}  // namespace

double GridTrends::band_of(const engine::Allocation& allocation) const {
  const auto found = bands.find(allocation.id);
  return found != bands.end() ? found->second : 1;
}

void take_balance(const GridTrends& trends, Balance& balance) {
  if (trends.blocks.empty()) return;
  const auto excess = [&](float Balance::BlockWork::* figure) {
    double sum = 0, most = 0;
    for (const Balance::BlockWork& block : trends.blocks)
      sum += block.*figure, most = std::max<double>(most, block.*figure);
    return sum > 0 ? most * static_cast<double>(trends.blocks.size()) / sum : 1;
  };
  balance.longest_block = excess(&Balance::BlockWork::longest_warp);
  if (std::max(balance.longest_block, excess(&Balance::BlockWork::total)) > kAlikeBlocks)
    balance.blocks = trends.blocks;
}

class TrendObserver::Thread final : public engine::Observer {
 public:
  explicit Thread(std::map<std::uint64_t, Block>& blocks) : blocks_(blocks), latest_(blocks.begin()) {}

  void block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) override {
    block_of(block).work = {static_cast<float>(std::reduce(instructions.begin(), instructions.end())),
                            static_cast<float>(std::ranges::max(instructions))};
  }

  bool follows(const engine::Access& load) const override { return load.space == engine::Space::global; }

  void access(const engine::Access& access) override {
    if (access.space != engine::Space::global) return;
    std::vector<Moments>& arrays = block_of(*access.warp->block).arrays;
    const auto start = static_cast<double>(access.base - access.allocation->address);
    auto moments = std::ranges::find(arrays, access.allocation->id, &Moments::allocation);
    if (moments == arrays.end()) {
      if (arrays.size() == kMostArrays) return;
      moments = arrays.insert(moments, {.allocation = access.allocation->id, .lowest = start, .highest = start});
    }
    for (const std::int64_t edge : {access.pattern->lowest, access.pattern->highest}) {
      const double offset = start + static_cast<double>(edge);
      ++moments->count;
      moments->sum += offset;
      moments->squares += offset * offset;
      moments->lowest = std::min(moments->lowest, offset);
      moments->highest = std::max(moments->highest, offset);
    }
  }

 private:
  Block& block_of(const engine::BlockInfo& block) {
    if (latest_->first != block.index) latest_ = blocks_.find(block.index);
    return latest_->second;
  }

  std::map<std::uint64_t, Block>& blocks_;
  std::map<std::uint64_t, Block>::iterator latest_;
};

TrendObserver::TrendObserver(const engine::Launch& launch) : grid_blocks_(launch.grid.count()) {
  for (const std::uint64_t block : *launch.blocks) blocks_.try_emplace(block);
  while (threads_.size() < std::max(launch.threads, 1U)) threads_.push_back(std::make_unique<Thread>(blocks_));
}

TrendObserver::~TrendObserver() = default;

engine::Observer& TrendObserver::observer(unsigned thread) { return *threads_[thread]; }

std::map<std::uint32_t, double> TrendObserver::find_bands() const {
  struct Trend {
    Regression line;
    double lowest = 0, highest = 0;
    std::size_t blocks = 0;
  };
  std::map<std::uint32_t, Trend> trends;
  for (const auto& [index, block] : blocks_) {
    const double t = static_cast<double>(index) / static_cast<double>(grid_blocks_);
    for (const Moments& used : block.arrays) {
      Trend& trend = trends.try_emplace(used.allocation, Trend{{}, used.lowest, used.highest}).first->second;
      const Regression& line = trend.line;
      trend = {{line.weight + used.count, line.t + used.count * t, line.x + used.sum, line.tt + used.count * t * t,
                line.xx + used.squares, line.tx + t * used.sum},
               std::min(trend.lowest, used.lowest),
               std::max(trend.highest, used.highest),
               trend.blocks + 1};
    }
  }
  std::map<std::uint32_t, double> bands;
  for (const auto& [id, trend] : trends) {
    if (trend.blocks >= kFewestBlocksOfATrend && trend.highest > trend.lowest)
      bands[id] = std::min(kDeviationsInABand * trend.line.residual() / (trend.highest - trend.lowest), 1.0);
  }
  return bands;
}

GridTrends TrendObserver::finish(const engine::Outcome& outcome) const {
  if (outcome.end != engine::Outcome::End::finished) return {};
  GridTrends trends{.bands = find_bands()};
  // Warps that left out turns say nothing of how long they would have run.
  if (grid_blocks_ > kMostWeighedBlocks ||
      blocks_.size() < std::min<std::uint64_t>(kFewestBlocksOfATrend, grid_blocks_) ||
      !outcome.full_executions.empty()) {
    return trends;
  }
  auto nearest = blocks_.begin();
  for (std::uint64_t block = 0; block < grid_blocks_; ++block) {
    if (const auto next = std::next(nearest); next != blocks_.end() && 2 * block > nearest->first + next->first)
      nearest = next;
    trends.blocks.push_back(nearest->second.work);
  }
  return trends;
}

}  // namespace stridescope::analysis
