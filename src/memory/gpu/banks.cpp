#include "memory/gpu/banks.hpp"

#include <algorithm>
#include <bit>

#include "memory/gpu/lane_groups.hpp"
#include "support/bits.hpp"

namespace stridescope::memory {
namespace {

constexpr unsigned kWordBytes = 4;

bool lanes_pair_up(const LanePattern& pattern, unsigned distance) {
  for (const unsigned lane : SetBits(pattern.lanes)) {
    const unsigned other = lane ^ distance;
    if ((pattern.lanes >> other & 1) != 0 && pattern.offsets[other] != pattern.offsets[lane]) return false;
  }
  return true;
}

}  // namespace

BankPasses bank_passes(const LanePattern& pattern, std::uint64_t base, unsigned width, const BankRules& rules) {
  const unsigned element_bytes = std::max(width, kWordBytes);
  const unsigned places = std::max(rules.banks * kWordBytes / element_bytes, 1U);
  const bool paired =
      rules.pairs_lanes && width > kWordBytes && (lanes_pair_up(pattern, 1) || lanes_pair_up(pattern, 2));
  const unsigned group = paired ? 2 * places : places;

  // An element is a word, or the run of words that a wide access takes; `places` of them fill the banks.
  const unsigned element_shift = std::countr_zero(element_bytes), group_shift = std::countr_zero(group);
  LaneWords elements, banks;
  for (unsigned first = 0; first < lanes_to_cover(pattern.lanes); first += 32) {
    for (std::size_t lane = 0; lane < 32; ++lane)
      elements[first + lane] = (base + pattern.offsets[first + lane]) >> element_shift;
    for (unsigned lane = first; lane != first + 32; ++lane) {
      banks[lane] = (elements[lane] & (places - 1)) + (lane >> group_shift) * kMaxLanes;
      elements[lane] += (lane >> group_shift) * 0x9e3779b9U;
    }
  }
  const LaneMask served = rules.broadcasts ? group_lanes(pattern.lanes, elements).firsts : pattern.lanes;
  const LaneGroups on_bank = group_lanes(served, banks);
  if (std::bit_width(served) <= group) return {on_bank.largest_sum, 1};

  BankPasses result;
  for (unsigned first = 0; first < kMaxLanes; first += group) {
    unsigned passes = 0;
    for (const unsigned lane : SetBits(on_bank.firsts & low_bits(group) << first))
      passes = std::max(passes, on_bank.sums[lane]);
    result.wavefronts += passes;
    result.ideal += passes != 0 ? 1 : 0;
  }
  return result;
}

unsigned most_lanes_on_one_address(const LanePattern& pattern) { return group_by_address(pattern).largest_sum; }

}  // namespace stridescope::memory
