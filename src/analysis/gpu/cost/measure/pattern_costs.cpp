#include "analysis/gpu/cost/measure/pattern_costs.hpp"

#include <algorithm>
#include <bit>

#include "memory/gpu/banks.hpp"
#include "memory/gpu/lane_groups.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using engine::Space;
using memory::LanePattern;

// The largest power of two that divides the distance between any two lanes.
std::uint64_t lane_alignment(const LanePattern& pattern) {
  std::uint64_t bits = 1ULL << 62;
  for (unsigned first = 0; first < memory::lanes_to_cover(pattern.lanes); first += 32) {
    for (std::size_t lane = 0; lane < 32; ++lane) bits |= pattern.offsets[first + lane];
  }
  return bits & -bits;
}

std::uint64_t digest_of(const LanePattern& pattern) {
  // Four chains of products run side by side.
  std::array<std::uint64_t, 4> parts{pattern.lanes};
  for (unsigned lane = 0; lane < memory::lanes_to_cover(pattern.lanes); lane += parts.size()) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = parts[i] * 0x2545f4914f6cdd1d + pattern.offsets[lane + i];
  }
  std::uint64_t digest = 0;
  for (const std::uint64_t part : parts) digest = ((digest ^ digest >> 32) + part) * 0x9e3779b97f4a7c15;
  return digest;
}

void count_merged(const LanePattern& pattern, const memory::BankRules& rules, unsigned width, PatternCost& cost) {
  const std::uint64_t alignment = lane_alignment(pattern);
  const auto count = [&](unsigned merged, Count wavefronts, Count ideal) {
    if (merged > width && alignment >= merged) {
      const memory::BankPasses passes = memory::bank_passes(pattern, 0, merged, rules);
      cost[wavefronts] = passes.wavefronts;
      cost[ideal] = passes.ideal;
    } else {  // A replay has padded the array so that they would stay apart.
      cost[wavefronts] = cost[Count::wavefronts] * std::max(merged / width, 1U);
      cost[ideal] = cost[Count::ideal] * std::max(merged / width, 1U);
    }
  };
  count(8, Count::wavefronts_8, Count::ideal_8);
  count(16, Count::wavefronts_16, Count::ideal_16);
}

void count_atomic(const engine::Access& access, PatternCost& cost) {
  memory::count_atomic_passes(*access.pattern, access.base, cost.footprint);
  cost[Count::atomic_passes] = std::ranges::max(cost.footprint.lines(), {}, &memory::LineTouch::passes).passes;
}

void count_shared(const device::Gpu& gpu, const AccessAccumulator& row, const engine::Access& access,
                  PatternCost& cost) {
  const LanePattern& pattern = *access.pattern;
  const bool atomic = row.kind == AccessKind::atomic;
  const memory::BankRules rules{gpu.sm.banks, gpu.sm.pairs_lanes && row.kind == AccessKind::load, !atomic};
  const memory::BankPasses passes = memory::bank_passes(pattern, access.base, row.width, rules);
  cost[Count::wavefronts] = passes.wavefronts;
  cost[Count::ideal] = passes.ideal;
  cost.excess = passes.wavefronts - passes.ideal;
  if (!atomic) return count_merged(pattern, rules, row.width, cost);
  cost[Count::wavefronts_combined] = memory::bank_passes(pattern, access.base, row.width, {gpu.sm.banks}).wavefronts;
  cost[Count::atomic_passes] = memory::most_lanes_on_one_address(pattern);
}

void count_sectors(const device::Gpu& gpu, unsigned bank_passes, PatternCost& cost) {
  const memory::Footprint& footprint = cost.footprint;
  cost[Count::sectors] = footprint.sectors;
  cost[Count::ideal] = footprint.ideal_sectors;
  cost[Count::lines] = footprint.line_count;
  cost[Count::wavefronts] = std::max(bank_passes, memory::tag_passes(footprint, gpu.l1.tag_banks));
  cost.excess = footprint.sectors - footprint.ideal_sectors;
}

void count_global(const device::Gpu& gpu, const AccessAccumulator& row, const engine::Access& access,
                  PatternCost& cost) {
  const LanePattern& pattern = *access.pattern;
  memory::coalesce(pattern, access.base, row.width, cost.footprint);
  count_sectors(gpu, memory::bank_passes(pattern, access.base, row.width, {gpu.sm.banks}).wavefronts, cost);
  cost.whole_sectors = lane_alignment(pattern) >= memory::kSectorBytes;
  cost.digest = digest_of(pattern);
  if (row.kind != AccessKind::atomic) return;
  count_atomic(access, cost);
  if (row.combines_lanes && cost.footprint.addresses == 1) {
    cost[Count::atomic_passes] = cost.footprint.touches[0].passes = cost.footprint.touches[0].sector_passes = 1;
  }
  cost.excess += cost[Count::atomic_passes] - 1;
}

void count_local(const device::Gpu& gpu, const AccessAccumulator& row, const engine::Access& access,
                 PatternCost& cost) {
  memory::coalesce_local(*access.pattern, access.base, row.width, gpu.warp_width, cost.footprint);
  // Each lane keeps to its own bank.
  count_sectors(gpu, divide_up(row.width, 4) * divide_up(gpu.warp_width, gpu.sm.banks), cost);
}

void count_constant(const AccessAccumulator& row, const engine::Access& access, PatternCost& cost) {
  memory::coalesce(*access.pattern, access.base, row.width, cost.footprint);
  cost[Count::wavefronts] = cost.footprint.addresses;
  cost[Count::ideal] = 1;
  cost.excess = cost.footprint.addresses - 1;
}

}  // namespace

std::uint8_t PatternCosts::significant_bits(const AccessAccumulator& row, const LanePattern& pattern) {
  if (row.space == Space::shared || row.space == Space::local) return 3;
  const bool is_regular = pattern.shape == LanePattern::Shape::uniform || pattern.shape == LanePattern::Shape::strided;
  if (is_regular && pattern.stride % memory::kLineBytes == 0) return 0;
  return memory::kLineBytes - (is_regular && pattern.stride % memory::kSectorBytes == 0 ? memory::kSectorBytes : 1);
}

const PatternCost& PatternCosts::of(const AccessAccumulator& row, const engine::Access& access) {
  const std::uint64_t alignment = access.base & significant_bits(row, *access.pattern);
  const std::uint64_t use =
      ((row.width * 8U + static_cast<unsigned>(row.space)) * 4 + static_cast<unsigned>(row.kind)) * 2 +
      (row.combines_lanes ? 1 : 0);
  const std::uint64_t id = access.pattern->id, key = generation_ + use * memory::kLineBytes + alignment;
  // The alignments of one pattern take different places.
  const std::uint64_t place = ((id + (use << 24)) * 0x9e3779b97f4a7c15 >> 48) + alignment / 4 + alignment % 4 * 32;
  PatternCost* cost = &newest_;
  if (id > newest_id_) {
    newest_id_ = id;
  } else if (newest_.id != id || newest_.key != key) {
    std::unique_ptr<PatternCost>& entry = table_[place % table_.size()];
    if (entry == nullptr) entry = std::make_unique<PatternCost>();
    cost = entry.get();
  }
  if (cost->id != id || cost->key != key) {
    engine::Access aligned = access;
    aligned.base = alignment;
    work_out(*cost, row, aligned);
    cost->id = id;
    cost->key = key;
  }
  return *cost;
}

void PatternCosts::work_out(PatternCost& cost, const AccessAccumulator& row, const engine::Access& access) const {
  cost.counts = {};
  cost.whole_sectors = false;
  cost[Count::requests] = 1;
  cost[Count::lanes] = std::popcount(access.pattern->lanes);
  switch (row.space) {
    case Space::shared: return count_shared(gpu_, row, access, cost);
    case Space::local: return count_local(gpu_, row, access, cost);
    case Space::constant: return count_constant(row, access, cost);
    default: return count_global(gpu_, row, access, cost);
  }
}

}  // namespace stridescope::analysis
