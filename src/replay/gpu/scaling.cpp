#include "replay/gpu/scaling.hpp"

#include <algorithm>

#include "memory/gpu/coalescer.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::Counters;

constexpr double kLargestWorkRatio = 4;

double lanes_in(const Counters& counters) {
  double lanes = 0;
  for (const analysis::BasicBlockCounters& block : counters.basic_blocks) lanes += block.lanes;
  return lanes;
}

double total(const Counters& counters, const engine::Allocation* allocation, Count count) {
  double sum = 0;
  for (const AccessCounters& access : counters.accesses) sum += access.allocation == allocation ? access[count] : 0;
  return sum;
}

void bound_dram_traffic(const device::Gpu& gpu, const Counters& whole, Counters& changed,
                        const engine::Allocation* allocation) {
  const auto size = static_cast<double>(allocation->size);
  const double needed = std::min(size, memory::kSectorBytes * total(whole, allocation, Count::ideal));
  // An array that stays in L2 is fetched once however it is read.
  const bool stays_in_l2 = 4 * allocation->size <= gpu.l2.bytes;
  const double more_sectors =
      total(changed, allocation, Count::sectors) / std::max(1.0, total(whole, allocation, Count::sectors));
  for (const Count count : {Count::dram_read_bytes, Count::dram_write_bytes}) {
    const double before = total(whole, allocation, count), after = total(changed, allocation, count);
    const double most = stays_in_l2 ? before : before * std::max(1.0, more_sectors);
    const double bounded = std::clamp(after, std::min(before, needed), most);
    if (after <= 0 || bounded == after) continue;
    for (AccessCounters& access : changed.accesses) {
      if (access.allocation != allocation) continue;
      access[count] *= bounded / after;
      if ((count == Count::dram_read_bytes) != (access.kind == engine::AccessKind::load)) continue;
      access[Count::dram_activations] *= bounded / after;
      access[Count::dram_requests] =
          std::min(access[Count::dram_requests] * bounded / after, access[Count::missed_requests]);
    }
  }
}

}  // namespace

bool match_work(const Counters& before, Counters& after) {
  const double ratio = lanes_in(before) / std::max(1.0, lanes_in(after));
  if (ratio > kLargestWorkRatio || ratio < 1 / kLargestWorkRatio) return false;
  analysis::scale_work(after, ratio);
  after.blocks = before.blocks;
  return true;
}

Counters scale_up(const device::Gpu& gpu, const Counters& whole, const Counters& before, const Counters& after) {
  Counters changed = extrapolate(whole, before, after);
  std::vector<const engine::Allocation*> allocations;
  for (const AccessCounters& access : whole.accesses) {
    if (access.space == engine::Space::global && std::ranges::count(allocations, access.allocation) == 0) {
      allocations.push_back(access.allocation);
      bound_dram_traffic(gpu, whole, changed, access.allocation);
    }
  }
  return changed;
}

}  // namespace stridescope::replay
