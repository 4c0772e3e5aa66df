#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/gpu/cost/pricing/workload.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using device::Pipe;

constexpr double kInstructionBytes = 16;
constexpr double kBarrierCycles = 2;   // For each warp.
constexpr double kMatchedShare = 0.5;  // MATCH takes a turn for each distinct value, and values are not observed.
constexpr double kTextureLanesPerCycle = 4;

class DemandFinder {
 public:
  explicit DemandFinder(const Launched& launch)
      : launch_(launch),
        schedule_(*launch.compiled.schedule),
        plain_item_(schedule_.sites.size(), kNone),
        access_item_(schedule_.sites.size(), kNone) {}

  Workload run() {
    work_.run_executions = run_executions(schedule_, launch_.counters);
    work_.item_of_step.resize(schedule_.steps.size());
    work_.segment_of_step.resize(schedule_.steps.size());
    work_.items.reserve(launch_.counters.accesses.size() + std::min(schedule_.sites.size(), schedule_.steps.size()));
    add_access_items();
    work_.segments.emplace_back();
    std::uint32_t loop = kNone;
    for (std::size_t run = 0; run < schedule_.runs.size(); ++run) {
      if (work_.run_executions[run] == 0) continue;
      const std::uint32_t outermost = outermost_loop(schedule_.runs[run]);
      if (std::exchange(loop, outermost) != outermost) work_.segments.emplace_back();
      add_run(schedule_.runs[run], work_.run_executions[run]);
    }
    place_accesses();
    return std::move(work_);
  }

 private:
  std::uint32_t outermost_loop(const MachineBlock& run) const {
    std::uint32_t loop = run.loop;
    while (loop != kNone && schedule_.loops[loop].parent != kNone) loop = schedule_.loops[loop].parent;
    return loop;
  }

  // A site's steps go by the array that it touches most.
  void add_access_items() {
    for (std::size_t index = 0; index < launch_.counters.accesses.size(); ++index) {
      const AccessCounters& access = launch_.counters.accesses[index];
      work_.items.push_back(access_item(launch_, index, work_.run_executions));
      std::uint32_t& chosen = access_item_[access.site];
      if (chosen == kNone || access[Count::requests] > launch_.counters.accesses[chosen][Count::requests])
        chosen = index;
    }
  }

  std::uint32_t item_of(const Step& step, double executions) {
    if (step.unit == Unit::spill) {
      work_.items.push_back(spill_item(launch_, step, executions));
      work_.segments.back().demand.add(work_.items.back().demand);
      return work_.items.size() - 1;
    }
    if (step.unit == Unit::access && access_item_[step.site] != kNone) return access_item_[step.site];
    if (plain_item_[step.site] == kNone) {
      plain_item_[step.site] = work_.items.size();
      work_.items.push_back({{.site = step.site}});
    }
    return plain_item_[step.site];
  }

  void add_run(const MachineBlock& run, double run_executions) {
    for (std::uint32_t index = run.first_step; index < run.end_step; ++index) {
      const Step& step = schedule_.steps[index];
      const double executions = run_executions * step.copies;
      work_.code_bytes += kInstructionBytes * std::ceil(step.copies);
      work_.item_of_step[index] = item_of(step, executions);
      work_.segment_of_step[index] = work_.segments.size() - 1;
      Item& item = work_.items[work_.item_of_step[index]];
      item.cost.instructions += executions;
      if (step.unit == Unit::access) continue;  // See place_accesses.
      add_step_demand(launch_.gpu, step, executions, item.demand);
      add_step_demand(launch_.gpu, step, executions, work_.segments.back().demand);
      if (step.unit != Unit::barrier) continue;
      work_.barrier_cycles += executions * kBarrierCycles;
      work_.segments.emplace_back();
    }
  }

  // Spreads each access over the segments that hold its steps.
  void place_accesses() {
    const auto executions_of = [&](std::uint32_t step) {
      return work_.run_executions[schedule_.run_of_step[step]] * schedule_.steps[step].copies;
    };
    const auto busiest =
        std::ranges::max_element(work_.segments, {}, [](const Segment& s) { return s.demand[Server::issue]; });
    for (std::size_t index = 0; index < launch_.counters.accesses.size(); ++index) {
      Item& item = work_.items[index];
      const std::vector<std::uint32_t>& steps = schedule_.sites[item.cost.site].accesses;
      item.demand[Server::issue] = item.cost.instructions / launch_.gpu.sm.partitions;
      // An access whose lanes are all predicated off still takes its turn.
      if (launch_.counters.accesses[index].space != engine::Space::constant) {
        item.demand[Server::l1] += std::max(item.cost.instructions - requests_of(item.cost.site), 0.0);
      }
      double total = 0;
      for (const std::uint32_t step : steps) total += executions_of(step);
      if (total == 0) busiest->demand.add(item.demand);
      for (const std::uint32_t step : steps) {
        if (executions_of(step) == 0) continue;
        work_.segments[work_.segment_of_step[step]].demand.add(item.demand, executions_of(step) / total);
      }
    }
  }

  double requests_of(std::uint32_t site) const {
    const std::vector<AccessCounters>& accesses = launch_.counters.accesses;
    double requests = 0;
    for (const AccessCounters& access : std::ranges::equal_range(accesses, site, {}, &AccessCounters::site)) {
      requests += work_.items[&access - accesses.data()].cost.requests;
    }
    return requests;
  }

  const Launched& launch_;
  const Schedule& schedule_;
  std::vector<std::uint32_t> plain_item_, access_item_;  // By site.
  Workload work_;
};

}  // namespace

Launched launched(const device::Gpu& gpu, const CompiledKernel& compiled, const LaunchShape& shape,
                  const Counters& counters) {
  const Occupancy fit = occupancy(gpu, {compiled.resources, shape.threads, shape.dynamic_shared_bytes});
  const std::uint64_t blocks = std::max<std::uint64_t>(shape.blocks, 1);
  return {gpu,
          compiled,
          counters,
          fit,
          static_cast<double>(divide_up(shape.threads, gpu.warp_width)),
          static_cast<double>(std::min<std::uint64_t>(std::max(fit.blocks_per_sm, 1U), divide_up(blocks, gpu.sms))),
          static_cast<double>(std::min<std::uint64_t>(blocks, gpu.sms))};
}

std::optional<device::Gpu> slowed_for(const device::Gpu& gpu, const CompiledKernel& compiled,
                                      const Counters& counters) {
  const auto slows = [&](const Step& step) {
    return step.pipe == Pipe::tensor && step.matrix_type != device::MatrixType::fp64 &&
           counters.basic_blocks[compiled.kernel->sites[step.site].basic_block].executions > 0;
  };
  if (gpu.tensor.clock_mhz >= gpu.clock_mhz || std::ranges::none_of(compiled.schedule->steps, slows))
    return std::nullopt;
  device::Gpu slowed = gpu;
  slowed.clock_mhz = gpu.tensor.clock_mhz;
  return slowed;
}

double peak_flops_per_cycle(const device::Gpu& gpu, const Step& step) {
  if (step.pipe != Pipe::tensor)
    return (step.pipe == Pipe::fp16 ? 4 : 2) * gpu.lanes_per_cycle[static_cast<std::size_t>(step.pipe)];
  return 2 * gpu.tensor.multiply_adds[static_cast<std::size_t>(step.matrix_type)] *
         (step.by_warpgroup ? gpu.tensor.warpgroup_gain : 1);
}

double tensor_cycles(const device::Gpu& gpu, const Step& step) {
  const double flops = step.flops * gpu.warp_width * (step.has_eight_rows && gpu.tensor.pads_rows ? 2 : 1);
  return std::max(flops / peak_flops_per_cycle(gpu, step),
                  gpu.warp_width / gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::tensor)]);
}

void add_step_demand(const device::Gpu& gpu, const Step& step, double executions, Demand& demand) {
  const double cycles =
      executions * step.slots * gpu.warp_width / gpu.lanes_per_cycle[static_cast<std::size_t>(step.pipe)];
  demand[Server::issue] += executions / gpu.sm.partitions;
  switch (step.pipe) {
    case Pipe::multiply:
      demand[Server::multiply] += cycles;
      demand[Server::fp32] +=
          executions * step.slots * gpu.warp_width / gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::fp32)];
      break;
    case Pipe::fp32: demand[Server::fp32] += cycles; break;
    case Pipe::alu: demand[Server::alu] += cycles; break;
    case Pipe::fp16: demand[Server::fp16] += cycles; break;
    case Pipe::fp64: demand[Server::fp64] += cycles; break;
    case Pipe::special:
      demand[Server::special] += cycles;
      // Where doubles have fewer lanes than the special functions, their conversions take those lanes.
      if (const double lanes = gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::fp64)];
          step.converts_double && lanes < gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::special)])
        demand[Server::fp64] += executions * gpu.warp_width / lanes;
      break;
    case Pipe::tensor: demand[Server::tensor] += executions * tensor_cycles(gpu, step); break;
    case Pipe::memory:
      if (step.unit == Unit::shuffle || step.unit == Unit::mbarrier)
        demand[Server::l1] += executions * gpu.warp_width / gpu.sm.banks;
      if (step.unit == Unit::texture) demand[Server::l1] += executions * gpu.warp_width / kTextureLanesPerCycle;
      break;
    case Pipe::constant:
      if (step.unit == Unit::barrier || step.unit == Unit::fence) {
        demand[Server::constant] += executions * kBarrierCycles;
      } else if (step.unit != Unit::access) {
        const double turns = step.unit == Unit::match ? kMatchedShare * gpu.warp_width : 1;
        demand[Server::constant] += executions * turns * gpu.constant.cycles_per_address;
      }
      break;
    default: break;
  }
}

Workload demands_of(const Launched& launch) { return DemandFinder(launch).run(); }

}  // namespace stridescope::analysis
