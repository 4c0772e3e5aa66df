#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/gpu/cost/counters.hpp"

namespace stridescope::analysis {

struct Counts {
  std::array<std::uint64_t, kCounts> values{};

  std::uint64_t& operator[](Count count) { return values[static_cast<std::size_t>(count)]; }
};

// An AccessCounters while it is counted: one host thread's part of it, in integers, which add up the same in any order.
struct AccessAccumulator {
  const engine::Allocation* allocation = nullptr;  // The example's, if the row has several.
  std::uint32_t array = 0;                         // The allocation's id, or one that several share.
  engine::Space space = engine::Space::global;
  engine::AccessKind kind = engine::AccessKind::load;
  std::uint8_t width = 0;
  bool bypasses_l1 = false;
  bool combines_lanes = false;  // An atomic whose lanes ptxas sums up first.
  bool exists = true;           // False for local memory that ptxas keeps in registers.
  std::uint32_t site = 0;
  std::vector<std::uint64_t> atomic_passes;  // By slice of L2, then by a hash of the sector.

  // One thread counts what L2 does while another counts the rest, so the two parts share no line of the host's cache.
  alignas(64) Counts in_l2;
  std::uint64_t sectors_dirtied = 0, write_activations = 0, first_sectors = 0;
  std::uint32_t lowest_line = ~0U, highest_line = 0;

  alignas(64) Counts on_sm;
  AccessAccumulator* next_of_site = nullptr;
  std::uint64_t example_rank = 0, example_base = 0;
  memory::LanePattern example;
};

// One access to one line that L1 passes on.
struct L2Request {
  AccessAccumulator* row;
  std::uint32_t line;
  std::uint8_t sectors;
  std::uint8_t bytes = 0;
  std::uint8_t passes = 0;  // Of an atomic. For a store, the stores merged into it.
  std::uint8_t sector_passes : 7 = 0;
  bool ends_request : 1 = false;  // The last line of the warp's access.
};

}  // namespace stridescope::analysis
