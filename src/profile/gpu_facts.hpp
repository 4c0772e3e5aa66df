// The particulars of a kernel and of its lines that rules put into words. Sizes are bytes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/limits.hpp"
#include "profile/register_use.hpp"
#include "support/dim3.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

STRIDESCOPE_ENUM(AccessKind, load, store, atomic)

// The compiler's frame for a thread, by what it is used for.
STRIDESCOPE_ENUM(LocalKind, none, spill, array, frame)

// The access of a line that was furthest above its ideal.
struct AccessExample {
  AccessKind access = AccessKind::load;
  double width = 0;
  bool is_texture = false;
  double banks = 0;               // Of shared memory.
  std::vector<double> addresses;  // Each lane's offset in the array, or -1 if it is inactive.
  double alignment = 0;           // What its rows must start at a multiple of, if that is more than its width.
  bool in_barrier = false;        // It is part of one of the toolkit's own barriers.
  bool is_struct = false;         // The kernel declares the array's elements as structs.

  STRIDESCOPE_FIELDS(access, width, is_texture, banks, addresses, alignment, in_barrier, is_struct)
};

// The smallest cut in registers or shared memory that makes room for more warps.
struct NextOccupancy {
  std::string text;
  double warps_per_sm = 0;

  STRIDESCOPE_FIELDS(text, warps_per_sm)
};

// How a block's bulk copies and warpgroup products overlap. The durations are of the whole launch.
struct PipelineFacts {
  SourceLine wait;    // Where warps wait longest for copies.
  double stages = 0;  // The mbarriers that copies complete on.
  double stage_bytes = 0;
  double enough_stages = 0;  // The fewest that fit and come near `deep_ns`, or 0.
  double deep_ns = 0;        // If copies could start that much earlier.

  SourceLine copy;  // The tensor copy with the narrowest rows.
  double row_bytes = 0;
  bool is_swizzled = false;
  double wide_rows_ns = 0;  // If all rows had 128 bytes.

  STRIDESCOPE_FIELDS(wait, stages, stage_bytes, enough_stages, deep_ns, copy, row_bytes, is_swizzled, wide_rows_ns)
};

// The launches of a kernel that had one grid and block.
struct ShapeTotals {
  static constexpr std::size_t kMostListed = 64;  // The launches of further shapes are only in the kernel's totals.

  Dim3 grid, block;
  double launches = 1, duration_ns = 0, floor_ns = 0;
  Limit limit = Limit::launch;  // Of the first.

  STRIDESCOPE_FIELDS(grid, block, launches, duration_ns, floor_ns, limit)
};

// Of one launch, with the figures of the device that rules compare it with.
struct KernelFacts {
  double sms = 0, schedulers = 1, warp_width = 32, max_warps_per_sm = 0;

  double registers = 0, scalar_registers = 0, shared_bytes = 0;
  double stack_bytes = 0, spill_store_bytes = 0, spill_load_bytes = 0;

  double blocks_per_sm = 0, warps_per_sm = 0, resident_warps = 0, waves = 0;
  Resource occupancy_limit = Resource::warps;
  std::optional<NextOccupancy> next_occupancy;
  std::optional<RegisterUse> register_use;  // Where registers spill, or keep out warps that would help.

  double launch_ns = 0;               // The fixed part of its time.
  double issue_share = 0;             // Of the rest, the part in which the schedulers issue.
  double wait_cycles = 0;             // A typical wait for memory.
  std::map<Limit, double> bounds_ns;  // The time that each limit alone would take, if over 1% of the launch's.
  std::optional<PipelineFacts> pipeline;

  double duration_ns = 0;
  double longest_warp = 1;            // Its instructions against those of an average one.
  Limit floor_limit = Limit::launch;  // What sets the floor.
  double peak_gb_per_s = 0;           // Of DRAM.
  double peak_gflops = 0;             // Of the units that did its arithmetic.

  double bound_ns(Limit limit) const { return bounds_ns.contains(limit) ? bounds_ns.at(limit) : 0; }

  STRIDESCOPE_FIELDS(sms, schedulers, warp_width, max_warps_per_sm, registers, scalar_registers, shared_bytes,
                     stack_bytes, spill_store_bytes, spill_load_bytes, blocks_per_sm, warps_per_sm, resident_warps,
                     waves, occupancy_limit, next_occupancy, register_use, launch_ns, issue_share, wait_cycles,
                     bounds_ns, pipeline, duration_ns, longest_warp, floor_limit, peak_gb_per_s, peak_gflops)
};

}  // namespace stridescope::profile
