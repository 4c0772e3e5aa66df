// What one launch did, as plain numbers. Measuring fills them; pricing reads nothing else about the execution.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/events.hpp"

namespace stridescope::analysis {

// What is counted for the accesses of one instruction to one array, as the PTX makes them.
enum class Count : std::uint8_t {
  requests,  // Warp-wide accesses.
  lanes,
  sectors,  // Global and local.
  lines,
  // Passes through the banks of L1 or shared memory. In constant memory, distinct addresses.
  wavefronts,
  ideal,  // The fewest sectors (global, local) or wavefronts (shared, constant) that could serve those lanes.
  // Shared wavefronts if ptxas merged the access into one of 8 or 16 bytes, and their ideals.
  wavefronts_8,
  ideal_8,
  wavefronts_16,
  ideal_16,
  // Of atomics: the most lanes on one address, and the wavefronts if such lanes were combined.
  atomic_passes,
  wavefronts_combined,

  // The rest depend on the caches.
  waiting_requests,  // Those that wait for L2, though perhaps for a miss that another warp had.
  missed_requests,   // Those that go to L2, and of them, those whose slowest part comes from
  far_requests,      // its other partition
  dram_requests,     // or from DRAM.
  l2_requests,       // Accesses to one line of L2. In constant memory, lines that miss the constant cache.
  l2_sectors,
  partial_sectors,  // Those that a store does not cover.
  // Passes of atomics over the launch's most contended slice of L2, and over its most contended sector.
  hot_slice_passes,
  hot_line_passes,
  dram_read_bytes,
  dram_write_bytes,
  dram_activations,  // Transfers that lie far from any recent one.
};
inline constexpr std::size_t kCounts = static_cast<std::size_t>(Count::dram_activations) + 1;

struct AccessCounters {
  std::uint32_t site = 0;
  engine::Space space = engine::Space::global;  // As the events gave it, which a replay may have changed.
  engine::AccessKind kind = engine::AccessKind::load;
  std::uint8_t width = 0;
  const engine::Allocation* allocation = nullptr;
  std::array<double, kCounts> counts{};

  // The access that was furthest above its ideal. Its base is as in engine::Access.
  std::uint64_t example_base = 0;
  memory::LanePattern example;

  // The span of the physical lines that it sent to L2. The lowest is the greater if there were none.
  std::uint32_t lowest_line = ~0U, highest_line = 0;
  double first_sectors = 0;  // Only in a sample: the sectors that no access had sent to L2 before.

  double operator[](Count count) const { return counts[static_cast<std::size_t>(count)]; }
  double& operator[](Count count) { return counts[static_cast<std::size_t>(count)]; }
};

struct BasicBlockCounters {
  double executions = 0, lanes = 0, divergent = 0;
};

// How unevenly the work is spread, by instructions.
struct Balance {
  struct BlockWork {
    float total = 0, longest_warp = 0;
  };

  double slowest_warp = 1;        // A block's longest warp against its mean one.
  double longest_block = 1;       // The longest warp of all against a typical block's longest.
  std::vector<BlockWork> blocks;  // In the grid's order. Empty if they are alike or very many.
};

struct PipelineTrace;

struct Counters {
  double blocks = 0;                             // That ran.
  std::vector<AccessCounters> accesses;          // Sorted by site, space and allocation.
  std::vector<BasicBlockCounters> basic_blocks;  // For each of Kernel::basic_blocks.
  Balance balance;
  double sleep_cycles = 0;                        // Of the warp that sleeps longest.
  std::shared_ptr<const PipelineTrace> pipeline;  // Only with bulk copies or wgmma.
};

// Multiplies every count but that of the blocks.
void scale_work(Counters& counters, double factor);

// What `whole` would have been with a change, given one sample of its blocks without the change and with it.
Counters extrapolate(const Counters& whole, const Counters& before, const Counters& after);

}  // namespace stridescope::analysis
