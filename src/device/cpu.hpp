// A CPU as devices/*.toml describes it. Sizes are bytes and times are core cycles.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "device/fields.hpp"

namespace stridescope::device {

enum class Replacement : std::uint8_t { lru, random };

// What a level holds of the lines in the levels nearer the core.
enum class Inclusion : std::uint8_t {
  non_inclusive,  // Takes a copy on the way in, and drops it when it likes.
  inclusive,      // A line that it drops leaves the nearer levels too.
  exclusive,      // Holds only what the level before it has evicted.
};

// How pages lie in physical memory. Contiguous pages index a cache as virtual addresses would.
enum class Placement : std::uint8_t { contiguous, scattered };

struct CacheLevel {
  std::uint64_t size = 0;
  std::uint32_t ways = 0, line = 0;
  Replacement replacement = Replacement::lru;
  Inclusion inclusion = Inclusion::non_inclusive;
  bool hashed = false;          // High address bits take part in choosing the set.
  std::uint32_t shared_by = 1;  // Cores.
  double latency = 0;
  double overlap = 1;  // Independent loads from it that the core keeps in flight.

  std::uint64_t lines() const { return size / line; }
  std::uint64_t sets() const { return lines() / ways; }
  // Addresses this far apart fall in the same set.
  std::uint64_t way_size() const { return size / ways; }
};

struct TlbLevel {
  std::uint32_t entries = 0, ways = 0;
  double miss_latency = 0;
  double overlap = 1;  // Independent misses that it handles at once.
};

struct Cpu {
  std::string name, product;
  bool validated = false;
  std::uint32_t cores = 1;
  double clock_mhz = 0;
  std::vector<CacheLevel> caches;  // L1 data first.
  std::vector<TlbLevel> tlbs;

  struct Core {
    double width = 4;     // Instructions in a cycle.
    double window = 224;  // Instructions in flight.
    double branch_miss_latency = 15;
  } core;

  struct Memory {
    double latency = 0;
    double transfer_latency = 0;  // For a line that another core has written.
    double overlap = 1;           // Independent misses that the core keeps in flight.
  } memory;

  struct Pages {
    std::uint64_t size = 0, huge_size = 0;
    bool physical_indexing = true;
    Placement placement = Placement::scattered;
    bool always_huge = false;     // Large blocks get huge pages without asking.
    double fault_latency = 3000;  // For the first touch of a fresh page.
    std::uint64_t seed = 0;       // Also seeds random replacement.
  } pages;

  struct Prefetch {
    std::uint32_t streams = 0;     // 0 turns the prefetcher off.
    std::uint32_t max_stride = 0;  // In bytes.
    bool by_instruction = false;   // It also follows each instruction's own stride.
    double in_flight = 1;
  } prefetch;

  const CacheLevel& l1() const { return caches.front(); }
};

Cpu read_cpu(Fields& fields);
Cpu load_cpu(const std::filesystem::path& file);

}  // namespace stridescope::device
