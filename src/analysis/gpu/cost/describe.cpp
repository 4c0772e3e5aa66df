// Turns a priced launch into the profile's lines: one for each source line and array, and one for a line's other work.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/gpu/cost/cost_model.hpp"
#include "analysis/gpu/cost/floor.hpp"
#include "analysis/gpu/cost/schedule/schedule.hpp"
#include "analysis/gpu/recorded.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using engine::Space;
using profile::Metric;
using profile::Metrics;

constexpr std::size_t kMostShownInstructions = 64;

void add_atomic(const AccessCounters& access, Metrics& metrics) {
  metrics.add(Metric::atomic_requests, access[Count::requests]);
  metrics.add(Metric::atomic_lanes, access[Count::lanes]);
  metrics.add(Metric::atomic_passes, access[Count::atomic_passes]);
  metrics.add(Metric::atomic_hot_line_passes, access[Count::hot_line_passes]);
}

void add_local(const SiteCost& cost, Metrics& metrics) {
  metrics.add(Metric::local_requests, std::round(cost.requests));
  metrics.add(Metric::local_sectors, std::round(cost.transactions));
  metrics.add(Metric::local_sectors_ideal, std::round(cost.ideal));
}

void add_access(const AccessCounters& access, const SiteCost& cost, Metrics& metrics) {
  const double requests = std::round(cost.requests), transactions = std::round(cost.transactions);
  if (access.kind == AccessKind::atomic) add_atomic(access, metrics);
  if (access.space == Space::shared) {
    metrics.add(Metric::shared_requests, requests);
    metrics.add(Metric::shared_wavefronts, transactions);
    metrics.add(Metric::shared_wavefronts_ideal, std::round(cost.ideal));
    metrics.add(Metric::shared_wavefronts_ptx, access[Count::wavefronts]);
  } else if (access.space == Space::constant) {
    metrics.add(Metric::constant_requests, requests);
    metrics.add(Metric::constant_replays, std::max(transactions - requests, 0.0));
  } else if (access.space == Space::global) {
    metrics.add(Metric::global_sectors, transactions);
    metrics.add(Metric::global_sectors_ideal, std::round(cost.ideal));
    if (access.kind != AccessKind::load) metrics.add(Metric::l2_write_sectors, std::round(access[Count::l2_sectors]));
    if (access[Count::dram_write_bytes] > 0)
      metrics.add(Metric::dram_write_bytes, std::round(access[Count::dram_write_bytes]));
    if (access.kind == AccessKind::atomic) return;
    const bool loads = access.kind == AccessKind::load;
    metrics.add(loads ? Metric::global_load_requests : Metric::global_store_requests, requests);
    metrics.add(loads ? Metric::global_load_sectors : Metric::global_store_sectors, transactions);
  }
}

// Where the array begins, so that an example's addresses are offsets in it.
std::uint64_t start_of_array(const engine::Launch& launch, const AccessCounters& access) {
  if (access.allocation != nullptr) return access.allocation->address;
  std::uint64_t start = 0;
  for (const auto* variables : {&launch.kernel->variables, &launch.shared_arguments}) {
    for (const engine::Variable& variable : *variables) {
      if (variable.space == access.space && variable.address <= access.example_base)
        start = std::max(start, variable.address);
    }
  }
  return start;
}

profile::AccessExample example_of(const device::Gpu& gpu, const engine::Launch& launch, const AccessCounters& access) {
  profile::AccessExample example{.access = recorded_kind(access.kind),
                                 .width = static_cast<double>(access.width),
                                 .is_texture = is_texture_access(launch.kernel->sites[access.site]),
                                 .banks = access.space == Space::shared ? gpu.sm.banks : 0.0,
                                 .alignment = static_cast<double>(alignment_of(launch.kernel->sites[access.site])),
                                 .in_barrier = is_in_barrier(*launch.kernel, access.site)};
  std::vector<double>& addresses = example.addresses;
  addresses.assign(gpu.warp_width, -1);
  const auto first = static_cast<std::int64_t>(access.example_base - start_of_array(launch, access));
  for (const unsigned lane : SetBits(access.example.lanes))
    addresses[lane] = static_cast<double>(first + access.example.offsets[lane]);
  return example;
}

class Lines {
 public:
  Lines(const engine::Kernel& kernel, std::vector<profile::Line>& lines)
      : kernel_(kernel), lines_(lines), plain_of_location_(kernel.locations.size(), kNone) {}

  std::size_t index_of(const engine::Location& location, std::string array, profile::Space space) {
    const auto [entry, added] =
        index_.try_emplace({location.line.line, space, std::move(array), location.line.file}, lines_.size());
    if (added)
      lines_.push_back(
          {.where = location.line, .array = std::get<2>(entry->first), .space = space, .inlined = location.inlined});
    return entry->second;
  }

  Metrics& plain(std::uint32_t site) {
    const std::uint32_t location = kernel_.sites[site].location;
    std::uint32_t& index = plain_of_location_[location];
    if (index == kNone) index = index_of(kernel_.locations[location], {}, profile::Space::none);
    return lines_[index].metrics;
  }

 private:
  const engine::Kernel& kernel_;
  std::vector<profile::Line>& lines_;
  std::vector<std::uint32_t> plain_of_location_;
  std::map<std::tuple<int, profile::Space, std::string, std::string_view>, std::size_t> index_;
};

void add_instructions(const engine::Kernel& kernel, const Counters& counters, Lines& lines) {
  for (std::size_t index = 0; index < counters.basic_blocks.size(); ++index) {
    const BasicBlockCounters& counts = counters.basic_blocks[index];
    const engine::BasicBlock& block = kernel.basic_blocks[index];
    if (counts.executions == 0) continue;
    for (std::uint32_t site = block.first_site; site < block.end_site; ++site) {
      Metrics& metrics = lines.plain(site);
      metrics.add(Metric::warp_instructions, counts.executions);
      metrics.add(Metric::active_lanes, counts.lanes);
      if (site + 1 != block.end_site || block.successors.size() < 2) continue;
      metrics.add(Metric::branches, counts.executions);
      metrics.add(Metric::divergent_branches, counts.divergent);
    }
  }
}

void add_totals(const device::Gpu& gpu, const CompiledKernel& compiled, const Price& cost, profile::Kernel& record) {
  for (const Metric metric : {Metric::warp_instructions, Metric::global_load_requests, Metric::global_load_sectors,
                              Metric::global_store_requests, Metric::global_store_sectors, Metric::global_sectors,
                              Metric::global_sectors_ideal, Metric::shared_wavefronts, Metric::shared_wavefronts_ideal,
                              Metric::shared_wavefronts_ptx, Metric::local_sectors, Metric::constant_requests,
                              Metric::constant_replays, Metric::l2_read_sectors, Metric::dram_read_bytes}) {
    record.metrics.set(metric, 0);
  }
  for (const profile::Line& line : record.lines) record.metrics.merge(line.metrics);
  record.metrics.set(Metric::duration_ns, cost.duration_ns);
  record.metrics.set(Metric::registers, std::max(compiled.resources.registers, gpu.sm.least_registers));
  record.metrics.set(Metric::occupancy_pct, cost.occupancy.percent);
}

profile::KernelFacts kernel_facts(const device::Gpu& gpu, const CompiledKernel& compiled, const LaunchShape& shape,
                                  const Price& cost) {
  const BlockNeeds needs{compiled.resources, shape.threads, shape.dynamic_shared_bytes};
  const auto bound = [&](Limit limit) { return cost.bounds_ns[static_cast<std::size_t>(limit)]; };
  profile::KernelFacts facts;
  facts.sms = gpu.sms;
  facts.schedulers = gpu.sm.partitions;
  facts.warp_width = gpu.warp_width;
  facts.max_warps_per_sm = gpu.sm.warps;
  facts.registers = needs.resources.registers;
  facts.scalar_registers = needs.resources.scalar_registers;
  facts.shared_bytes = static_cast<double>(needs.shared_bytes());
  facts.stack_bytes = needs.resources.stack_bytes;
  facts.spill_store_bytes = needs.resources.spill_store_bytes;
  facts.spill_load_bytes = needs.resources.spill_load_bytes;
  facts.blocks_per_sm = cost.occupancy.blocks_per_sm;
  facts.warps_per_sm = cost.occupancy.warps_per_sm;
  facts.resident_warps = cost.resident_warps;
  facts.waves = cost.waves;
  facts.occupancy_limit = cost.occupancy.limit;
  if (const auto step = next_step(gpu, needs)) facts.next_occupancy = {step->text, 1.0 * step->warps_per_sm};
  facts.launch_ns = bound(Limit::launch);
  facts.issue_share = bound(Limit::issue) / std::max(cost.duration_ns - bound(Limit::launch), 1.0);
  facts.wait_cycles = cost.wait_cycles;
  for (std::size_t limit = 0; limit < kLimits; ++limit) {
    if (cost.bounds_ns[limit] >= cost.duration_ns / 100)
      facts.bounds_ns[static_cast<Limit>(limit)] = cost.bounds_ns[limit];
  }
  return facts;
}

void add_floor(const device::Gpu& gpu, const Floor& floor, const Price& cost, profile::Kernel& record) {
  record.metrics.set(Metric::floor_ns, floor.duration_ns);
  record.metrics.set(Metric::flops, std::round(floor.flops));
  record.metrics.set(Metric::distinct_bytes, std::round(floor.distinct_bytes));
  record.facts.duration_ns = cost.duration_ns;
  record.facts.floor_limit = floor.limit;
  record.facts.peak_gb_per_s = std::max(gpu.dram.read_gb_per_s, gpu.dram.write_gb_per_s);
  record.facts.peak_gflops = floor.peak_flops_per_ns;
  record.shapes = {{record.grid, record.block, 1, cost.duration_ns, floor.duration_ns, cost.limit}};
}

void add_cost(const SiteCost& cost, Metrics& metrics) {
  metrics.add(Metric::duration_ns, cost.duration_ns);
  metrics.add(Metric::machine_instructions, std::round(cost.instructions));
  if (cost.l2_read_sectors > 0) metrics.add(Metric::l2_read_sectors, std::round(cost.l2_read_sectors));
  if (cost.dram_read_bytes > 0) metrics.add(Metric::dram_read_bytes, std::round(cost.dram_read_bytes));
  if (cost.local != LocalKind::none) add_local(cost, metrics);
}

}  // namespace

bool is_in_barrier(const engine::Kernel& kernel, std::uint32_t site) {
  const auto is_barrier_header = [](const SourceLine& line) {
    return std::ranges::any_of(
        std::array{"cooperative_groups/details/sync", "barrier", "latch", "semaphore"}, [&](const char* part) {
          const std::size_t headers = line.file.rfind("/include/");
          return headers != std::string::npos && line.file.find(part, headers) != std::string::npos;
        });
  };
  return kernel.sites[site].is(engine::SiteKind::mbarrier) ||
         std::ranges::any_of(kernel.locations[kernel.sites[site].location].inlined, is_barrier_header);
}

profile::Kernel describe(const device::Gpu& gpu, const CompiledKernel& compiled, const engine::Launch& launch,
                         const Counters& counters, const Price& cost, const ArrayNames& names) {
  const engine::Kernel& kernel = *compiled.kernel;
  profile::Kernel record{.symbol = kernel.symbol,
                         .where = kernel.where,
                         .launches = 1,
                         .grid = launch.grid,
                         .block = launch.block,
                         .limit = cost.limit,
                         .next_limit = cost.next_limit,
                         .facts = kernel_facts(gpu, compiled, shape_of(launch), cost)};
  Lines lines(kernel, record.lines);
  add_instructions(kernel, counters, lines);
  std::map<std::size_t, const SiteCost*> costliest;  // By line.
  for (const SiteCost& site : cost.sites) {
    const engine::Location& location = kernel.locations[kernel.sites[site.site].location];
    std::size_t index = 0;
    if (site.access != SiteCost::kNoAccess) {
      const AccessCounters& access = counters.accesses[site.access];
      if (site.local != LocalKind::none && site.transactions == 0 && site.duration_ns == 0)
        continue;  // It is in registers.
      index = lines.index_of(location, names.name(access.site, access.space, access.allocation, access.example_base),
                             recorded_space(access.space));
      // A bulk copy has an engine of its own, so it makes no requests.
      if (!kernel.sites[site.site].is(engine::SiteKind::bulk_copy))
        add_access(access, site, record.lines[index].metrics);
    } else if (site.local != LocalKind::none) {
      index = lines.index_of(location, site.local == LocalKind::spill ? "spilled registers" : "stack frame",
                             profile::Space::local);
    } else {
      add_cost(site, lines.plain(site.site));
      continue;
    }
    add_cost(site, record.lines[index].metrics);
    const SiteCost*& best = costliest[index];
    const auto rank = [](const SiteCost& other) {
      return std::pair(other.transactions - other.ideal, other.duration_ns);
    };
    if (best == nullptr || rank(site) > rank(*best)) best = &site;
  }
  for (const auto& [index, site] : costliest) {
    profile::Line& line = record.lines[index];
    if (site->access != SiteCost::kNoAccess) {
      line.example = example_of(gpu, launch, counters.accesses[site->access]);
      line.example->is_struct = names.holds_structs(site->site);
    }
    line.local_kind = site->local;
  }
  add_totals(gpu, compiled, cost, record);
  record.facts.longest_warp = counters.balance.slowest_warp * counters.balance.longest_block;
  add_floor(gpu, floor_of(gpu, compiled, counters, cost), cost, record);
  return record;
}

void add_machine_code(const CompiledKernel& compiled, const Counters& counters, profile::Kernel& record) {
  // A line's first entry is the one without an array.
  std::map<SourceLine, profile::Line*> line_at;
  for (profile::Line& line : record.lines) line_at.try_emplace(line.where, &line);
  const std::vector<double> executions = run_executions(*compiled.schedule, counters);
  for (std::size_t index = 0; index < compiled.schedule->steps.size(); ++index) {
    const Step& step = compiled.schedule->steps[index];
    const auto found = line_at.find(compiled.kernel->line_of(step.site));
    if (step.instruction == nullptr || found == line_at.end()) continue;
    std::vector<std::string>& code = found->second->machine_code;
    if (code.size() > kMostShownInstructions) continue;
    if (code.size() < kMostShownInstructions)
      found->second->machine_counts.push_back(std::round(executions[compiled.schedule->run_of_step[index]]));
    code.push_back(code.size() < kMostShownInstructions ? step.instruction->text : "...");
  }
}

}  // namespace stridescope::analysis
