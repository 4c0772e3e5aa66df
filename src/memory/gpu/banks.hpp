// Shared memory and L1 hold their data in banks of 4 bytes, and each bank gives one word in a pass ("wavefront").
// An access wider than a word is served a group of lanes at a time: as many as fill the banks once.
// validation/h200-mechanisms/programs/wide_banks.cu shows each rule on the card.
#pragma once

#include <cstdint>

#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::memory {

struct BankRules {
  unsigned banks = 32;  // A power of two, at most 64.
  // Groups double if every lane has the address of lane n xor 1, or every one that of lane n xor 2.
  bool pairs_lanes = false;
  // Lanes on one word share a pass. Not so for atomics.
  bool broadcasts = true;
};

struct BankPasses {
  unsigned wavefronts = 0;
  unsigned ideal = 0;  // The groups that have an active lane.
};

// `width` is a power of two, and the addresses are multiples of it.
BankPasses bank_passes(const LanePattern& pattern, std::uint64_t base, unsigned width, const BankRules& rules);

// The turns that an atomic takes where each turn serves one lane of every address.
unsigned most_lanes_on_one_address(const LanePattern& pattern);

}  // namespace stridescope::memory
