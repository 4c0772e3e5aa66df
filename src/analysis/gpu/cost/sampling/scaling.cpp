#include "analysis/gpu/cost/sampling/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace stridescope::analysis {
namespace {

constexpr double kLargestLikeDifference = 0.06, kLargestLikeGrowth = 1.25;
constexpr double kFewLines = 64;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// One for each request comes with the instruction, and the rest with its lanes.
void scale_access(AccessCounters& access, double by_executions, double by_lanes) {
  const double requests = access[Count::requests], lanes = access[Count::lanes];
  for (double& count : access.counts) {
    const double fixed = std::min(count, requests);
    count = std::round(fixed * by_executions + (count - fixed) * by_lanes);
  }
  access[Count::lanes] = std::round(lanes * by_lanes);
  access.first_sectors *= by_lanes;
}

}  // namespace

Executions executions_of(const engine::Outcome& outcome, double factor) {
  Executions executions;
  executions.reserve(outcome.counts.size());
  for (const engine::BasicBlockCount& count : outcome.counts) {
    const auto made = static_cast<double>(count.executions);
    const double scale =
        factor * (outcome.full_executions.empty() ? 1 : ratio(outcome.full_executions[executions.size()], made));
    executions.push_back({std::round(made * scale), std::round(static_cast<double>(count.lanes) * scale),
                          std::round(static_cast<double>(count.divergent) * scale)});
  }
  return executions;
}

double instructions_of(const engine::Kernel& kernel, const Executions& executions) {
  double instructions = 0;
  for (std::size_t index = 0; index < executions.size(); ++index) {
    const engine::BasicBlock& block = kernel.basic_blocks[index];
    instructions += executions[index].executions * (block.end_site - block.first_site);
  }
  return instructions;
}

void scale_to(Counters& counters, const engine::Kernel& kernel, Executions executions, double blocks) {
  for (AccessCounters& access : counters.accesses) {
    const std::uint32_t block = kernel.sites[access.site].basic_block;
    const BasicBlockCounters &from = counters.basic_blocks[block], &to = executions[block];
    scale_access(access, ratio(to.executions, from.executions), ratio(to.lanes, from.lanes));
  }
  std::erase_if(counters.accesses, [](const AccessCounters& access) { return access[Count::lanes] == 0; });
  counters.basic_blocks = std::move(executions);
  if (blocks != counters.blocks) counters.balance.blocks.clear();
  counters.blocks = blocks;
}

void thin_out_contention(Counters& counters, const GridTrends& trends, double sampled, double l2_slices) {
  for (AccessCounters& access : counters.accesses) {
    if (access.kind != engine::AccessKind::atomic || access.allocation == nullptr) continue;
    const double kept = std::min(std::max(sampled, trends.band_of(*access.allocation)), 1.0);
    const double even = std::min(access[Count::l2_sectors] / l2_slices, access[Count::hot_slice_passes]);
    access[Count::hot_slice_passes] = even + (access[Count::hot_slice_passes] - even) * kept;
    access[Count::hot_line_passes] = std::round(access[Count::hot_line_passes] * kept);
  }
}

double unseen_share(const Counters& counters, const engine::Kernel& kernel, const Executions& executions) {
  double all = 0, unseen = 0;
  for (const engine::Site& site : kernel.sites) {
    if (site.access == engine::AccessKind::none) continue;
    all += executions[site.basic_block].executions;
    if (counters.basic_blocks[site.basic_block].executions == 0) unseen += executions[site.basic_block].executions;
  }
  return ratio(unseen, all);
}

AccessSignature::AccessSignature(const Counters& counters) {
  std::map<const engine::Allocation*, std::pair<std::uint32_t, std::uint32_t>> spans;
  for (const AccessCounters& access : counters.accesses) {
    Spread& spread = spreads_[access.site];
    spread.requests += access[Count::requests];
    for (const Count count : {Count::sectors, Count::wavefronts, Count::atomic_passes, Count::l2_sectors})
      spread.passes += access[count];
    if (access.allocation == nullptr || access.lowest_line > access.highest_line) continue;
    auto& [lowest, highest] =
        spans.try_emplace(access.allocation, access.lowest_line, access.highest_line).first->second;
    lowest = std::min(lowest, access.lowest_line);
    highest = std::max(highest, access.highest_line);
  }
  for (const auto& [allocation, span] : spans) lines_spanned_ += span.second - span.first + 1;
}

bool AccessSignature::is_like(const AccessSignature& other) const {
  double all = 0, difference = 0;
  for (const auto& [site, spread] : other.spreads_) {
    const auto known = spreads_.find(site);
    const double usual = known != spreads_.end() ? ratio(known->second.passes, known->second.requests) : 0;
    all += spread.passes;
    difference += std::abs(spread.passes - spread.requests * usual);
  }
  const auto [fewer, more] = std::minmax(lines_spanned_, other.lines_spanned_);
  return difference <= kLargestLikeDifference * all && more <= kLargestLikeGrowth * fewer + kFewLines;
}

}  // namespace stridescope::analysis
