// How many blocks of a kernel an SM holds at once, and what keeps it from holding more.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "device/gpu.hpp"
#include "profile/limits.hpp"
#include "toolchain/resources.hpp"

namespace stridescope::analysis {

using profile::Resource;

struct BlockNeeds {
  toolchain::Resources resources;
  std::uint32_t threads = 0;
  std::uint32_t dynamic_shared_bytes = 0;

  std::uint64_t shared_bytes() const { return std::uint64_t{resources.shared_bytes} + dynamic_shared_bytes; }
};

struct Occupancy {
  std::uint32_t blocks_per_sm = 0;  // 0 if not even one fits.
  std::uint32_t warps_per_sm = 0;
  double percent = 0;
  Resource limit = Resource::warps;
  std::uint32_t l1_bytes = 0;  // What the carve-out for shared memory leaves.
};

Occupancy occupancy(const device::Gpu& gpu, const BlockNeeds& needs);

// The smallest cut in registers, shared memory or both that makes room for more warps.
struct OccupancyStep {
  std::uint32_t registers = 0;     // For each thread, after the cut.
  std::uint64_t shared_bytes = 0;  // For each block, after the cut.
  std::uint32_t warps_per_sm = 0;
  std::string text;  // "8 registers fewer gives 16 more warps"
};

std::optional<OccupancyStep> next_step(const device::Gpu& gpu, const BlockNeeds& needs);

// Why the device cannot hold even one such block, naming the resource; nothing if it can.
std::optional<std::string> why_it_cannot_run(const device::Gpu& gpu, const BlockNeeds& needs);

}  // namespace stridescope::analysis
