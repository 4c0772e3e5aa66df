#include "analysis/gpu/cost/floor.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/gpu/cost/pricing/workload.hpp"
#include "memory/gpu/coalescer.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;

void raise(Floor& floor, Limit limit, double duration_ns) {
  if (duration_ns <= floor.duration_ns) return;
  floor.duration_ns = duration_ns;
  floor.limit = limit;
}

// Data that the launch found in L2, or could leave there, need not pass through DRAM.
void add_bytes(const device::Gpu& gpu, const Counters& counters, Floor& floor) {
  std::map<std::uint32_t, const engine::Allocation*> allocations;
  for (const AccessCounters& access : counters.accesses) {
    if (access.space == engine::Space::global && access.allocation != nullptr)
      allocations[access.allocation->id] = access.allocation;
  }
  double dram_ns = 0, l2_ns = 0;
  for (const auto& [id, allocation] : allocations) {
    for (const AccessKind kind : {AccessKind::load, AccessKind::store}) {
      const std::vector<const AccessCounters*> accesses = accesses_to(counters, allocation, kind);
      const bool loads = kind == AccessKind::load;
      const double bytes = distinct_bytes(accesses);
      double in_dram = 0;
      for (const AccessCounters* access : accesses)
        in_dram += (*access)[loads ? Count::dram_read_bytes : Count::dram_write_bytes];
      floor.distinct_bytes += bytes;
      dram_ns += std::min(bytes, in_dram) / (loads ? gpu.dram.read_gb_per_s : gpu.dram.write_gb_per_s);
      const double line_ns = gpu.l2.write_request_ns + memory::kSectorsPerLine * gpu.l2.full_sector_ns;
      l2_ns += loads ? bytes / gpu.l2.read_gb_per_s : bytes / memory::kLineBytes * line_ns / gpu.l2.slices;
    }
  }
  raise(floor, Limit::dram, dram_ns);
  raise(floor, Limit::l2_reads, l2_ns);
}

void add_arithmetic(const device::Gpu& gpu, const CompiledKernel& compiled, const Counters& counters, Floor& floor) {
  const Schedule& schedule = *compiled.schedule;
  const std::vector<double> executions = run_executions(schedule, counters);
  Demand demand;
  std::array<double, device::kPipes> flop_cycles{};
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    const BasicBlockCounters& block = counters.basic_blocks[compiled.kernel->sites[step.site].basic_block];
    const bool computes = step.pipe <= device::Pipe::tensor && (schedule.sites[step.site].on_data || step.flops > 0);
    if (!computes || block.executions == 0) continue;
    const double full_warps = executions[schedule.run_of_step[index]] * block.lanes / block.executions / gpu.warp_width;
    add_step_demand(gpu, step, full_warps, demand);
    if (step.flops == 0) continue;
    const double flops = full_warps * step.flops * gpu.warp_width;
    floor.flops += flops;
    flop_cycles[static_cast<std::size_t>(step.pipe)] += flops / peak_flops_per_cycle(gpu, step);
  }
  const double sm_cycles_per_ns = gpu.sms * gpu.clock_ghz();
  // Of equal bounds the pipe's says more than the schedulers'.
  for (std::size_t server = kFirstSharedServer; server-- > 0;)
    raise(floor, limit_of(static_cast<Server>(server)), demand.cycles[server] / sm_cycles_per_ns);
  const double busiest = std::ranges::max(flop_cycles);
  floor.peak_flops_per_ns = sm_cycles_per_ns * (busiest > 0 ? floor.flops / busiest
                                                            : peak_flops_per_cycle(gpu, {.pipe = device::Pipe::fp32}));
}

}  // namespace

std::vector<const AccessCounters*> accesses_to(const Counters& counters, const engine::Allocation* allocation,
                                               AccessKind kind) {
  std::vector<const AccessCounters*> accesses;
  for (const AccessCounters& access : counters.accesses) {
    if (access.space == engine::Space::global && access.allocation == allocation &&
        (access.kind == kind || access.kind == AccessKind::atomic))
      accesses.push_back(&access);
  }
  return accesses;
}

double distinct_bytes(std::span<const AccessCounters* const> accesses) {
  if (accesses.empty()) return 0;
  double used = 0, passed_on = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (const AccessCounters* access : accesses) {
    used += std::min((*access)[Count::lanes] * access->width, (*access)[Count::ideal] * memory::kSectorBytes);
    passed_on += (*access)[Count::l2_sectors] * memory::kSectorBytes;
    if (access->lowest_line <= access->highest_line) ranges.emplace_back(access->lowest_line, access->highest_line + 1);
  }
  std::ranges::sort(ranges);
  std::uint64_t lines = 0, covered = 0;
  for (const auto& [first, end] : ranges) {
    lines += std::max(end, covered) - std::max(first, covered);
    covered = std::max(end, covered);
  }
  const std::uint64_t spanned = std::min(lines * memory::kLineBytes, accesses.front()->allocation->size);
  return std::min({used, passed_on, static_cast<double>(spanned)});
}

Floor floor_of(const device::Gpu& gpu, const CompiledKernel& compiled, const Counters& counters, const Price& price) {
  Floor floor{price.bounds_ns[static_cast<std::size_t>(Limit::launch)]};
  add_bytes(gpu, counters, floor);
  add_arithmetic(gpu, compiled, counters, floor);
  floor.duration_ns = std::min(floor.duration_ns, price.duration_ns);
  return floor;
}

}  // namespace stridescope::analysis
