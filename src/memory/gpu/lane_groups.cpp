#include "memory/gpu/lane_groups.hpp"

#include <bit>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "memory/gpu/lane_groups.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::memory::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Two vectors of lanes at a time meet every lane in turn, last first. An inactive lane stands in for the first active
// one, with no weight, so the loop has a fixed length.
void group(LaneMask lanes, const LaneWords& keys, const LaneWords& weights, LaneGroups& groups) {
  const hn::CappedTag<std::uint32_t, 16> d;
  const unsigned width = lanes_to_cover(lanes), step = hn::Lanes(d), first_active = std::countr_zero(lanes);
  LaneWords met_keys, met_weights, met_lanes;
  for (unsigned at = 0; at < width; at += step) {
    const LaneMask bits = lanes >> at;
    const auto active = hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
    hn::Store(hn::IfThenElse(active, hn::Load(d, &keys[at]), hn::Set(d, keys[first_active])), d, &met_keys[at]);
    hn::Store(hn::IfThenElseZero(active, hn::Load(d, &weights[at])), d, &met_weights[at]);
    hn::Store(hn::IfThenElse(active, hn::Load(d, &kLaneNumbers[at]), hn::Set(d, first_active)), d, &met_lanes[at]);
  }
  auto largest = hn::Zero(d);
  LaneMask firsts = 0;
  const auto finish = [&](unsigned at, auto leaders, auto sums) HWY_ATTR {
    hn::Store(leaders, d, &groups.leaders[at]);
    hn::Store(sums, d, &groups.sums[at]);
    largest = hn::Max(largest, sums);
    std::uint64_t leads = 0;
    hn::StoreMaskBits(d, hn::Eq(leaders, hn::Load(d, &kLaneNumbers[at])), reinterpret_cast<std::uint8_t*>(&leads));
    firsts |= leads << at;
  };
  for (unsigned at = 0; at < width; at += 2 * step) {
    const auto low = hn::Load(d, &met_keys[at]), high = hn::Load(d, &met_keys[at + step]);
    auto low_leaders = hn::Zero(d), low_sums = hn::Zero(d), high_leaders = hn::Zero(d), high_sums = hn::Zero(d);
#pragma GCC unroll 4
    for (std::size_t lane = width; lane-- != 0;) {
      const auto key = hn::Set(d, met_keys[lane]), weight = hn::Set(d, met_weights[lane]);
      const auto leader = hn::Set(d, met_lanes[lane]);
      low_leaders = hn::IfThenElse(hn::Eq(low, key), leader, low_leaders);
      high_leaders = hn::IfThenElse(hn::Eq(high, key), leader, high_leaders);
      low_sums = hn::IfThenElse(hn::Eq(low, key), hn::Add(low_sums, weight), low_sums);
      high_sums = hn::IfThenElse(hn::Eq(high, key), hn::Add(high_sums, weight), high_sums);
    }
    finish(at, low_leaders, low_sums);
    finish(at + step, high_leaders, high_sums);
  }
  groups.firsts = firsts & lanes;
  groups.largest_sum = hn::GetLane(hn::MaxOfLanes(d, largest));
}

// The high half is folded in, so that lanes a multiple of 4 GiB apart differ.
void address_keys(const LanePattern& pattern, LaneWords& keys) {
  for (unsigned first = 0; first < lanes_to_cover(pattern.lanes); first += 32) {
    for (std::size_t lane = 0; lane < 32; ++lane) {
      const auto place = static_cast<std::uint64_t>(pattern.offsets[first + lane]);
      keys[first + lane] = static_cast<std::uint32_t>(place) + static_cast<std::uint32_t>(place >> 32) * 0x9e3779b9U;
    }
  }
}

}  // namespace stridescope::memory::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::memory {

HWY_EXPORT(group);
HWY_EXPORT(address_keys);

LaneGroups group_lanes(LaneMask lanes, const LaneWords& keys, const LaneWords& weights) {
  LaneGroups groups;
  HWY_DYNAMIC_DISPATCH(group)(lanes, keys, weights, groups);
  return groups;
}

LaneGroups group_lanes(LaneMask lanes, const LaneWords& keys) {
  static constexpr LaneWords kOnes = [] {
    LaneWords ones{};
    ones.fill(1);
    return ones;
  }();
  return group_lanes(lanes, keys, kOnes);
}

LaneGroups group_by_address(const LanePattern& pattern) {
  LaneWords keys;
  HWY_DYNAMIC_DISPATCH(address_keys)(pattern, keys);
  return group_lanes(pattern.lanes, keys);
}

}  // namespace stridescope::memory
#endif
