#include "analysis/gpu/cost/occupancy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "support/bits.hpp"
#include "support/format.hpp"

namespace stridescope::analysis {
namespace {

using device::Gpu;

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint32_t>::max();

std::uint64_t warps_of(const Gpu& gpu, const BlockNeeds& needs) {
  return divide_up(std::max(needs.threads, 1U), gpu.warp_width);
}

std::uint64_t registers_of_warp(const Gpu& gpu, const BlockNeeds& needs) {
  return round_up(std::uint64_t{std::max(needs.resources.registers, 1U)} * gpu.warp_width, gpu.sm.register_granule);
}

// The check at launch counts whole rounds of warps over the partitions.
std::uint64_t registers_of_block(const Gpu& gpu, const BlockNeeds& needs) {
  return registers_of_warp(gpu, needs) * round_up(warps_of(gpu, needs), gpu.sm.partitions);
}

std::uint64_t shared_of_block(const Gpu& gpu, const BlockNeeds& needs) {
  return round_up(needs.shared_bytes() + gpu.sm.shared_reserved, gpu.sm.shared_granule);
}

std::uint64_t blocks_by_registers(const Gpu& gpu, const BlockNeeds& needs) {
  if (needs.resources.registers > gpu.limits.registers_per_thread) return 0;
  if (registers_of_block(gpu, needs) > gpu.limits.registers_per_block) return 0;
  std::uint64_t per_partition = gpu.sm.registers / gpu.sm.partitions / registers_of_warp(gpu, needs);
  if (gpu.sm.scalar_registers != 0 && needs.resources.scalar_registers != 0) {
    per_partition = std::min<std::uint64_t>(per_partition, gpu.sm.scalar_registers / needs.resources.scalar_registers);
  }
  return per_partition * gpu.sm.partitions / warps_of(gpu, needs);
}

std::uint64_t blocks_by_shared(const Gpu& gpu, const BlockNeeds& needs) {
  if (needs.shared_bytes() > gpu.limits.shared_per_block_optin) return 0;
  const std::uint64_t bytes = shared_of_block(gpu, needs);
  return bytes == 0 ? kUnlimited : gpu.sm.shared_bytes / bytes;
}

std::uint64_t blocks_by_barriers(const Gpu& gpu, const BlockNeeds& needs) {
  // AMD gives a barrier to every work-group of more than one wavefront.
  const std::uint32_t used = gpu.vendor == device::Vendor::amd ? warps_of(gpu, needs) > 1 : needs.resources.barriers;
  return used == 0 ? kUnlimited : gpu.sm.barriers / used;
}

// The driver leaves room for about twice the blocks that fit, while that takes no more than half of L1.
std::uint32_t l1_after_carveout(const Gpu& gpu, std::uint64_t block_bytes, std::uint64_t blocks) {
  if (gpu.sm.carveouts.empty() || blocks == 0) return gpu.l1.bytes;
  const std::uint64_t roomy = std::min<std::uint64_t>((2 * blocks - 1) * block_bytes, gpu.l1.bytes / 2);
  const auto carveout = std::ranges::lower_bound(gpu.sm.carveouts, std::max(blocks * block_bytes, roomy));
  return gpu.l1.bytes - (carveout == gpu.sm.carveouts.end() ? gpu.sm.carveouts.back() : *carveout);
}

// The largest value up to `most` for which `fits` holds, given that it holds up to some point and not beyond.
std::optional<std::uint64_t> largest_fitting(std::uint32_t most, const auto& fits) {
  std::int64_t low = -1, high = most;
  while (low < high) {
    const std::int64_t middle = (low + high + 1) / 2;
    if (fits(static_cast<std::uint32_t>(middle))) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low < 0 ? std::nullopt : std::optional<std::uint64_t>(low);
}

}  // namespace

Occupancy occupancy(const Gpu& gpu, const BlockNeeds& needs) {
  const std::uint64_t warps = warps_of(gpu, needs);
  // In the order of Resource, so that a full SM is put down to its warps.
  const std::array<std::uint64_t, 5> limits = {needs.threads > gpu.limits.threads_per_block ? 0 : gpu.sm.warps / warps,
                                               blocks_by_registers(gpu, needs), blocks_by_shared(gpu, needs),
                                               gpu.sm.blocks, blocks_by_barriers(gpu, needs)};
  const auto tightest = std::ranges::min_element(limits);
  Occupancy result;
  result.blocks_per_sm = *tightest;
  result.warps_per_sm = *tightest * warps;
  result.percent = 100.0 * result.warps_per_sm / gpu.sm.warps;
  result.limit = static_cast<Resource>(tightest - limits.begin());
  if (result.limit != Resource::warps && *tightest == gpu.sm.blocks) result.limit = Resource::blocks;
  result.l1_bytes = l1_after_carveout(gpu, shared_of_block(gpu, needs), result.blocks_per_sm);
  return result;
}

std::optional<OccupancyStep> next_step(const Gpu& gpu, const BlockNeeds& needs) {
  const Occupancy now = occupancy(gpu, needs);
  if (now.limit != Resource::registers && now.limit != Resource::shared_memory) return std::nullopt;
  const auto with = [&](std::uint32_t registers, std::uint32_t shared_bytes) {
    BlockNeeds changed{needs.resources, needs.threads, shared_bytes};
    changed.resources.registers = registers;
    changed.resources.shared_bytes = 0;
    return occupancy(gpu, changed);
  };
  const auto registers = largest_fitting(
      needs.resources.registers, [&](std::uint32_t count) { return with(count, 0).blocks_per_sm > now.blocks_per_sm; });
  const auto shared = largest_fitting(std::min(needs.shared_bytes(), kUnlimited), [&](std::uint32_t bytes) {
    return with(0, bytes).blocks_per_sm > now.blocks_per_sm;
  });
  if (!registers || !shared) return std::nullopt;

  OccupancyStep step{static_cast<std::uint32_t>(*registers), *shared, with(*registers, *shared).warps_per_sm};
  if (step.registers < needs.resources.registers) {
    step.text = counted(needs.resources.registers - step.registers, "register") + " fewer";
  }
  if (step.shared_bytes < needs.shared_bytes()) {
    step.text += fmt::format("{}{} less shared memory", step.text.empty() ? "" : " with ",
                             format_bytes(static_cast<double>(needs.shared_bytes() - step.shared_bytes)));
  }
  step.text += " gives " + counted(step.warps_per_sm - now.warps_per_sm, "more warp");
  return step;
}

std::optional<std::string> why_it_cannot_run(const Gpu& gpu, const BlockNeeds& needs) {
  const Occupancy fit = occupancy(gpu, needs);
  if (fit.blocks_per_sm > 0) return std::nullopt;
  const std::uint32_t registers = needs.resources.registers;
  switch (fit.limit) {
    case Resource::registers:
      if (registers > gpu.limits.registers_per_thread) {
        return fmt::format("a thread needs {} registers, and {} allows {}", registers, gpu.name,
                           gpu.limits.registers_per_thread);
      }
      return fmt::format("a block of {} threads with {} registers each needs {} registers, and {} allows {}",
                         needs.threads, registers, registers_of_block(gpu, needs), gpu.name,
                         std::min(gpu.limits.registers_per_block, gpu.sm.registers));
    case Resource::shared_memory:
      return fmt::format("a block needs {} bytes of shared memory, and {} allows {}", needs.shared_bytes(), gpu.name,
                         std::min(gpu.limits.shared_per_block_optin, gpu.sm.shared_bytes - gpu.sm.shared_reserved));
    case Resource::barriers:
      return fmt::format("a block needs {} barriers, and {} has {}", needs.resources.barriers, gpu.name,
                         gpu.sm.barriers);
    default:
      return fmt::format("a block has {} threads, and {} allows {}", needs.threads, gpu.name,
                         std::min(gpu.limits.threads_per_block, gpu.sm.warps * gpu.warp_width));
  }
}

}  // namespace stridescope::analysis
