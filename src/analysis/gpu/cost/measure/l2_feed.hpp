// The part of measuring that follows each round, on one thread: L2 and DRAM.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "analysis/gpu/cost/measure/accumulator.hpp"
#include "device/gpu.hpp"
#include "memory/gpu/l2.hpp"

namespace stridescope::analysis {

// What one SM passed on in a round.
struct L2Queue {
  std::uint8_t sm = 0;
  std::vector<L2Request> requests;
  std::size_t served = 0;
};

// The sectors that a sample has fetched, and those that it has written.
class SeenSectors {
 public:
  // Returns how many of them are new.
  unsigned add(std::uint32_t line, memory::SectorMask sectors, bool written);

 private:
  static constexpr std::uint32_t kPageLines = 256;
  std::unordered_map<std::uint32_t, std::array<std::uint8_t, kPageLines>> pages_;
};

// Gives L2 what the SMs passed on in a round, a few requests from each in turn, and counts the outcome in their rows.
void feed_l2(const device::Gpu& gpu, std::span<L2Queue> queues, std::uint8_t round, memory::GpuL2& l2,
             SeenSectors* seen);

// Once a launch has ended: finds where its atomics crowded most, and charges its write-backs to the rows that stored.
// A sample is charged with all that it made dirty in an allocation, since it cannot know how much would stay in L2.
void settle_l2(const device::Gpu& gpu, std::span<AccessAccumulator* const> rows, memory::GpuL2& l2, bool is_sample,
               Counters& counters, std::span<const std::size_t> access_of_row);

}  // namespace stridescope::analysis
