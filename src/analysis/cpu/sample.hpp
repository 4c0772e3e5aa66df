// What a CPU run leaves for replays: its totals, and bounded windows of its accesses.
#pragma once

#include <cstdint>
#include <vector>

#include "device/cpu.hpp"
#include "memory/cpu/access.hpp"
#include "memory/cpu/miss_counts.hpp"
#include "support/source_line.hpp"

namespace stridescope::replay {

// What one site did to one array in the whole run.
struct CpuRow {
  std::uint32_t line = 0;  // Among the profile's.
  memory::Parallelism parallelism;
  SourceLine caller;  // As in profile::Walk.
  bool column_of_rows = false;
  std::uint64_t accesses = 0, bytes = 0;
  memory::MissCounts misses;
};

struct SampledAccess {
  std::uint64_t address;
  std::uint32_t tag;  // With the row in place of the site.
  std::uint16_t core;
  std::uint16_t object;  // 0 where no object's bounds are known.

  std::uint32_t row() const { return tag >> memory::Access::kSiteShift; }
  std::uint32_t size() const { return (tag & 0xff) + 1; }
  bool writes() const { return (tag & memory::Access::kWrite) != 0; }
};

struct Window {
  std::uint64_t start = 0;  // The number of accesses before it.
  bool concurrent = false;
  std::vector<SampledAccess> accesses;
};

struct CpuRun {
  device::Cpu device;
  std::vector<CpuRow> rows;
  std::vector<Window> windows;  // In order.
  std::vector<memory::AddressRange> objects, huge_pages;
};

}  // namespace stridescope::replay
