// Turns counters into time. docs/gpu-model.md explains the model.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/gpu/cost/compiled_kernel.hpp"
#include "analysis/gpu/cost/counters.hpp"
#include "analysis/gpu/cost/occupancy.hpp"
#include "device/gpu.hpp"
#include "profile/gpu_facts.hpp"

namespace stridescope::analysis {

using profile::kLimits;
using profile::Limit;
using profile::LocalKind;

struct LaunchShape {
  std::uint64_t blocks = 1;
  std::uint32_t threads = 1;  // In a block.
  std::uint32_t dynamic_shared_bytes = 0;
};

// The cost of one of the counted accesses, or of a site's other work.
struct SiteCost {
  static constexpr std::size_t kNoAccess = ~std::size_t{0};

  std::uint32_t site = 0;
  std::size_t access = kNoAccess;  // Index into Counters::accesses.
  LocalKind local = LocalKind::none;
  double duration_ns = 0;  // Its share of the launch's.
  // As the machine code makes them: requests, then sectors (global, local), wavefronts (shared) or addresses
  // (constant).
  double requests = 0, transactions = 0, ideal = 0;
  double l2_read_sectors = 0, dram_read_bytes = 0;
  double instructions = 0;  // Machine instructions, by warps.
};

struct Price {
  double duration_ns = 0;
  Limit limit = Limit::launch, next_limit = Limit::latency;
  std::array<double, kLimits> bounds_ns{};  // The time that each limit alone would take.
  Occupancy occupancy;
  double waves = 0;           // Blocks over the places for them on the whole device.
  double resident_warps = 0;  // On a busy SM: fewer than occupancy allows if the grid is small.
  double wait_cycles = 0;     // How long a typical wait for memory lasts.
  double bus_delay_ns = 0;    // What the launch would save if the host's memory were the device's.
  std::vector<SiteCost> sites;
};

// A pure function. To price a change, pass changed counters, a changed shape or CompiledKernel (its resources, or the
// result of compiling with other options). Counters of more or fewer blocks than the shape's are scaled to it. The
// block must fit the device (why_it_cannot_run).
Price price(const device::Gpu& gpu, const CompiledKernel& compiled, const LaunchShape& shape, const Counters& counters);

}  // namespace stridescope::analysis
