// The part of measuring that follows each round, on one thread: L2 and DRAM.
#pragma once

#include <cstdint>
#include <span>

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

// Gives L2 what the SMs passed on in a round, a few requests from each in turn, and counts the outcome in their rows.
void feed_l2(const device::Gpu& gpu, std::span<L2Queue> queues, std::uint8_t round, memory::GpuL2& l2);

// Once a launch has ended: finds where its atomics crowded most, and charges its write-backs to the rows that stored.
void settle_l2(const device::Gpu& gpu, std::span<AccessAccumulator* const> rows, memory::GpuL2& l2, Counters& counters,
               std::span<const std::size_t> access_of_row);

}  // namespace stridescope::analysis
