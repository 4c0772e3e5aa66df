// Plays a trace on one SM, whose blocks share the tensor cores, the copy engine and their part of the memory system.
#pragma once

#include <cstdint>
#include <map>

#include "analysis/gpu/cost/pipeline/stretches.hpp"
#include "device/gpu.hpp"
#include "engine/kernel.hpp"

namespace stridescope::analysis {

struct PipelineSetting {
  std::uint32_t blocks = 1, resident_blocks = 1;
  // The cycles for which one block's reads and writes keep L2 and DRAM, while all SMs do the same.
  double read_cycles = 0, write_cycles = 0;
  double tensor_cycles = 0;  // For which its products keep the tensor cores.
  double miss_cycles = 0;    // What DRAM and the far side of L2 add to a typical stage's latency.

  // Changes to try.
  std::uint32_t extra_stages = 0;  // Copies start this many stages earlier.
  bool has_wide_rows = false;
};

struct PipelineTime {
  double cycles = 0;
  double loop_share = 0;                    // Of a block's life, from its first wait or product to its last.
  double copy_cycles = 0;                   // For which the copy engine was busy.
  std::map<std::uint32_t, double> waiting;  // Cycles of warps that waited for copies, by site.
};

// The bytes of a row that the copy engine moves in one request.
inline constexpr std::uint32_t kWidestRow = 128;

PipelineTime simulate(const device::Gpu& gpu, const engine::Kernel& kernel, const PipelineTrace& trace,
                      const Stretches& stretches, const PipelineSetting& setting);

}  // namespace stridescope::analysis
