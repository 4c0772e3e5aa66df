#include "analysis/gpu/cost/pipeline/overlap.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <set>

#include "analysis/gpu/cost/pipeline/simulation.hpp"
#include "memory/gpu/coalescer.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using Step = PipelineTrace::Step;

constexpr std::uint32_t kSimulatedWaves = 3, kMostExtraStages = 4;
constexpr double kNearlyAsFast = 1.05;

bool is_issued_work(const Step& step) {
  return step.kind == Step::Kind::load || step.kind == Step::Kind::store || step.kind == Step::Kind::product;
}

double largest_bound(const Price& price, std::initializer_list<Limit> limits) {
  double largest = 0;
  for (const Limit limit : limits) largest = std::max(largest, price.bounds_ns[static_cast<std::size_t>(limit)]);
  return largest;
}

class Overlap {
 public:
  Overlap(const device::Gpu& gpu, const engine::Kernel& kernel, const LaunchShape& shape, const Counters& counters,
          double machine_instructions, const Price& price)
      : gpu_(gpu),
        kernel_(kernel),
        trace_(*counters.pipeline),
        blocks_(static_cast<double>(divide_up(shape.blocks, gpu.sms))) {
    double instructions = 0, traced = 0;
    for (std::size_t index = 0; index < counters.basic_blocks.size(); ++index)
      instructions += counters.basic_blocks[index].executions *
                      (kernel.basic_blocks[index].end_site - kernel.basic_blocks[index].first_site);
    for (const std::vector<Step>& steps : trace_.warps) {
      for (const Step& step : steps) traced += step.instructions;
    }
    length_ = instructions / std::max(counters.blocks * traced, 1.0);

    double reads = 0, writes = 0, missed = 0;
    for (const AccessCounters& access : counters.accesses) {
      if (access.space != engine::Space::global) continue;
      (access.kind == engine::AccessKind::load ? reads : writes) += access[Count::l2_sectors];
      if (access.kind == engine::AccessKind::load) missed += access[Count::dram_read_bytes] / memory::kSectorBytes;
    }
    using enum Limit;
    const double to_cycles = gpu.clock_ghz() / blocks_ / std::max(length_, 1e-9);
    const double in_dram = largest_bound(price, {dram}) / std::max(reads + writes, 1.0);
    const double on_link = writes / std::max(counters.blocks, 1.0) * blocks_ * memory::kSectorBytes /
                           gpu.l1.write_bytes_per_cycle / gpu.clock_ghz();
    const std::uint32_t places = std::max(price.occupancy.blocks_per_sm, 1U);
    setting_ = {
        .blocks = static_cast<std::uint32_t>(std::min<double>(blocks_, kSimulatedWaves * places)),
        .resident_blocks = places,
        .read_cycles = std::max(largest_bound(price, {l2_reads}), in_dram * reads) * to_cycles,
        .write_cycles = std::max({largest_bound(price, {l2_writes, atomics}), in_dram * writes, on_link}) * to_cycles,
        .tensor_cycles = largest_bound(price, {tensor}) * to_cycles,
        .issue_cycles = largest_bound(price, {issue, fp32, integer, fp16, fp64, special}) * to_cycles,
        .machine_instructions = machine_instructions / std::max(instructions, 1.0),
        // A copy is as late as its last row.
        .miss_cycles = (gpu.latency.dram - gpu.latency.l2) * std::sqrt(std::min(missed / std::max(reads, 1.0), 1.0))};
  }

  // Of the whole launch, in cycles.
  PipelineTime time(std::uint32_t extra_stages = 0, bool has_wide_rows = false) const {
    PipelineSetting setting = setting_;
    setting.extra_stages = extra_stages;
    setting.has_wide_rows = has_wide_rows;
    PipelineTime time = simulate(gpu_, kernel_, trace_, setting);
    const double waves = blocks_ / setting.blocks;
    time.cycles *= waves * (1 + (length_ - 1) * time.loop_share);
    time.copy_cycles *= waves * length_;
    return time;
  }

 private:
  const device::Gpu& gpu_;
  const engine::Kernel& kernel_;
  const PipelineTrace& trace_;
  double blocks_;      // On the busiest SM.
  double length_ = 1;  // A typical block against the traced one.
  PipelineSetting setting_;
};

bool has_step(const Counters& counters, auto test) {
  return counters.pipeline && std::ranges::any_of(counters.pipeline->warps, [&](const std::vector<Step>& steps) {
           return std::ranges::any_of(steps, test);
         });
}

// Stages take turns on the mbarriers. Operands may have an mbarrier each, so this counts the stage of one of them.
void find_stages(const engine::Kernel& kernel, const PipelineTrace& trace, profile::PipelineFacts& facts) {
  std::map<std::uint32_t, std::uint32_t> gate_of_address;
  std::set<std::uint32_t> gates;
  double bytes = 0, narrowest = kWidestRow;
  for (const std::vector<Step>& steps : trace.warps) {
    for (const Step& step : steps) {
      if (step.kind != Step::Kind::load) continue;
      gates.insert(step.gate);
      if (gate_of_address.try_emplace(trace.gates[step.gate].address, step.gate).first->second == step.gate)
        bytes += step.bytes;
      if (step.rows < 2 || step.bytes >= narrowest * step.rows) continue;
      facts.row_bytes = narrowest = static_cast<double>(step.bytes) / step.rows;
      facts.copy = kernel.line_of(step.site);
      facts.is_swizzled = step.is_swizzled;
    }
  }
  // An mbarrier that is used once is no stage.
  if (gates.size() <= gate_of_address.size()) return;
  facts.stages = static_cast<double>(gate_of_address.size());
  facts.stage_bytes = bytes / facts.stages;
}

}  // namespace

void price_overlap(const device::Gpu& gpu, const engine::Kernel& kernel, const LaunchShape& shape,
                   const Counters& counters, double machine_instructions, Price& price) {
  if (!has_step(counters, is_issued_work)) return;
  using enum Limit;
  const auto bound = [&](Limit limit) -> double& { return price.bounds_ns[static_cast<std::size_t>(limit)]; };
  const PipelineTime time = Overlap(gpu, kernel, shape, counters, machine_instructions, price).time();
  const auto waves =
      static_cast<double>(divide_up(divide_up(shape.blocks, gpu.sms), std::max(price.occupancy.blocks_per_sm, 1U)));
  double running = time.cycles / gpu.clock_ghz() * std::max(counters.balance.longest_block / waves, 1.0);
  bound(copy_engine) = time.copy_cycles / gpu.clock_ghz();
  // Without products, it is the ordinary work that the other bounds describe.
  if (has_step(counters, [](const Step& step) { return step.kind == Step::Kind::product; })) {
    bound(latency) = bound(link) = bound(l1) = 0;
  } else {
    running = std::max(running, price.duration_ns - bound(launch));
  }
  const double busiest = largest_bound(price, {issue, fp32, integer, fp16, fp64, special, tensor, l1, link, l2_reads,
                                               l2_writes, atomics, dram, copy_engine});
  running = std::max(running, busiest);
  bound(pipeline) = std::sqrt(std::max(std::pow(time.cycles / gpu.clock_ghz(), 2) - busiest * busiest, 0.0));
  price.duration_ns = bound(launch) + running;
}

std::optional<profile::PipelineFacts> pipeline_facts(const device::Gpu& gpu, const CompiledKernel& compiled,
                                                     const LaunchShape& shape, const Counters& counters,
                                                     const Price& price) {
  if (!has_step(counters, [](const Step& step) { return step.kind == Step::Kind::load; })) return std::nullopt;
  const engine::Kernel& kernel = *compiled.kernel;
  double machine_instructions = 0;
  for (const SiteCost& site : price.sites)
    machine_instructions += site.instructions * counters.blocks / static_cast<double>(shape.blocks);
  const Overlap overlap(gpu, kernel, shape, counters, machine_instructions, price);
  const PipelineTime now = overlap.time();
  // No change gets below the ordinary work.
  const double least =
      largest_bound(price, {Limit::launch}) + largest_bound(price, {Limit::latency, Limit::l1, Limit::link});
  const auto duration = [&](const PipelineTime& changed) {
    return std::max(price.duration_ns - (now.cycles - changed.cycles) / gpu.clock_ghz(), least);
  };

  profile::PipelineFacts facts;
  find_stages(kernel, *counters.pipeline, facts);
  if (facts.row_bytes != 0) facts.wide_rows_ns = duration(overlap.time(0, true));
  if (facts.stages == 0 || now.waiting.empty()) return facts;
  facts.wait =
      kernel.line_of(std::ranges::max_element(now.waiting, {}, [](const auto& entry) { return entry.second; })->first);
  // More stages must not cost a resident block.
  const auto fits = [&](std::uint32_t extra) {
    const BlockNeeds needs{compiled.resources, shape.threads,
                           shape.dynamic_shared_bytes + static_cast<std::uint32_t>(extra * facts.stage_bytes)};
    const auto busy = std::min<std::uint64_t>(price.occupancy.blocks_per_sm, divide_up(shape.blocks, gpu.sms));
    return needs.shared_bytes() <= gpu.limits.shared_per_block_optin && occupancy(gpu, needs).blocks_per_sm >= busy;
  };
  for (std::uint32_t extra = 1; extra <= kMostExtraStages && fits(extra); ++extra) {
    const double deeper = duration(overlap.time(extra));
    if (deeper * kNearlyAsFast > (extra == 1 ? price.duration_ns : facts.deep_ns)) break;
    facts.enough_stages = facts.stages + extra;
    facts.deep_ns = deeper;
  }
  return facts;
}

}  // namespace stridescope::analysis
