#include "analysis/gpu/cost/pipeline/overlap.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <set>

#include "analysis/gpu/cost/pipeline/simulation.hpp"
#include "analysis/gpu/cost/pricing/waves.hpp"
#include "analysis/gpu/cost/sampling/grid_trends.hpp"
#include "analysis/gpu/cost/sampling/scaling.hpp"
#include "memory/gpu/coalescer.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using TracedStep = PipelineTrace::Step;

constexpr std::uint32_t kSimulatedWaves = 3, kMostExtraStages = 4;
constexpr double kNearlyAsFast = 1.05;

bool is_issued_work(const TracedStep& step) {
  return step.kind == TracedStep::Kind::load || step.kind == TracedStep::Kind::store ||
         step.kind == TracedStep::Kind::product;
}

double largest_bound(const Price& price, std::initializer_list<Limit> limits) {
  double largest = 0;
  for (const Limit limit : limits) largest = std::max(largest, price.bounds_ns[static_cast<std::size_t>(limit)]);
  return largest;
}

// A stage is as late as its last line. The lines of one array's tile come from the same place, but for their sides of
// L2.
double miss_cycles(const Launched& launch) {
  struct Requests {
    double all = 0, far = 0, dram = 0;
  };
  std::map<const engine::Allocation*, Requests> arrays;
  for (const AccessCounters& access : launch.counters.accesses) {
    const engine::Site& site = launch.compiled.kernel->sites[access.site];
    if (access.space != engine::Space::global || access.kind != engine::AccessKind::load ||
        !site.is(engine::SiteKind::async_copy, engine::SiteKind::bulk_copy))
      continue;
    Requests& requests = arrays[access.allocation];
    requests.all += access[Count::missed_requests];
    requests.far += access[Count::far_requests];
    requests.dram += access[Count::dram_requests];
  }
  double in_l2 = 1, near = 1;
  for (const auto& [array, requests] : arrays) {
    in_l2 *= 1 - std::min(requests.dram / std::max(requests.all, 1.0), 1.0);
    near *= 1 - std::min((requests.dram + requests.far) / std::max(requests.all, 1.0), 1.0);
  }
  const device::Gpu::Latency& latency = launch.gpu.latency;
  return (1 - in_l2) * (latency.dram + latency.far / 2 - latency.l2) + (in_l2 - near) * latency.far;
}

class Overlap {
 public:
  Overlap(const Launched& launched, const Workload& work, std::uint64_t blocks, const Price& price)
      : launch_(launched),
        trace_(*launched.counters.pipeline),
        stretches_(stretches_of(launched, work, trace_)),
        blocks_(blocks),
        on_busiest_(static_cast<double>(divide_up(blocks, launched.gpu.sms))) {
    const device::Gpu& gpu = launched.gpu;
    const Counters& counters = launched.counters;
    double traced = 0;
    for (const std::vector<TracedStep>& steps : trace_.warps) {
      for (const TracedStep& step : steps) traced += step.instructions;
    }
    length_ =
        instructions_of(*launched.compiled.kernel, counters.basic_blocks) / std::max(counters.blocks * traced, 1.0);

    double reads = 0, writes = 0;
    for (const AccessCounters& access : counters.accesses) {
      if (access.space == engine::Space::global)
        (access.kind == engine::AccessKind::load ? reads : writes) += access[Count::l2_sectors];
    }
    using enum Limit;
    const double to_cycles = gpu.clock_ghz() / on_busiest_ / std::max(length_, 1e-9);
    const double in_dram = largest_bound(price, {dram}) / std::max(reads + writes, 1.0);
    const double on_link = writes / std::max(counters.blocks, 1.0) * on_busiest_ * memory::kSectorBytes /
                           gpu.l1.write_bytes_per_cycle / gpu.clock_ghz();
    busy_ = largest_bound(price, {issue, fp32, integer, fp16, fp64, special, tensor}) * gpu.clock_ghz() / on_busiest_;
    const std::uint32_t places = std::max(price.occupancy.blocks_per_sm, 1U);
    setting_ = {
        .blocks = static_cast<std::uint32_t>(std::min<double>(on_busiest_, kSimulatedWaves * places)),
        .resident_blocks = places,
        .read_cycles = std::max(largest_bound(price, {l2_reads}), in_dram * reads) * to_cycles,
        .write_cycles = std::max({largest_bound(price, {l2_writes, atomics}), in_dram * writes, on_link}) * to_cycles,
        .tensor_cycles = largest_bound(price, {tensor}) * to_cycles,
        .miss_cycles = miss_cycles(launched)};
  }

  // Of the whole launch, in cycles.
  PipelineTime time(std::uint32_t extra_stages = 0, bool has_wide_rows = false) const {
    PipelineSetting setting = setting_;
    setting.extra_stages = extra_stages;
    setting.has_wide_rows = has_wide_rows;
    PipelineTime time = play(setting);
    const double waves = on_busiest_ / setting.blocks;
    time.cycles = waves * cycles_at(time, length_);
    time.copy_cycles *= waves * length_;
    const Balance& balance = launch_.counters.balance;
    if (balance.blocks.empty() && balance.longest_block < kAlikeBlocks) return time;

    setting.blocks = 1;
    const PipelineTime alone = play(setting);
    const double typical = cycles_at(alone, length_), in_loops = alone.cycles * alone.loop_share * length_;
    const double longer = 1 + (imbalance(launch_, typical, busy_, blocks_) - 1) * in_loops / std::max(typical, 1.0);
    time.cycles = std::max(time.cycles * longer, cycles_at(alone, length_ * balance.longest_block));
    return time;
  }

 private:
  PipelineTime play(const PipelineSetting& setting) const {
    return simulate(launch_.gpu, *launch_.compiled.kernel, trace_, stretches_, setting);
  }

  // For blocks that are `length` times as long as the traced one.
  static double cycles_at(const PipelineTime& time, double length) {
    return time.cycles * (1 + (length - 1) * time.loop_share);
  }

  const Launched& launch_;
  const PipelineTrace& trace_;
  Stretches stretches_;
  std::uint64_t blocks_;
  double on_busiest_;
  double length_ = 1;  // A typical block against the traced one.
  double busy_ = 0;    // The cycles for which a typical block keeps the SM's busiest pipe.
  PipelineSetting setting_;
};

bool has_step(const Counters& counters, auto test) {
  return counters.pipeline && std::ranges::any_of(counters.pipeline->warps, [&](const std::vector<TracedStep>& steps) {
           return std::ranges::any_of(steps, test);
         });
}

// Stages take turns on the mbarriers. Operands may have an mbarrier each, so this counts the stage of one of them.
void find_stages(const engine::Kernel& kernel, const PipelineTrace& trace, profile::PipelineFacts& facts) {
  std::map<std::uint32_t, std::uint32_t> gate_of_address;
  std::set<std::uint32_t> gates;
  double bytes = 0, narrowest = kWidestRow;
  for (const std::vector<TracedStep>& steps : trace.warps) {
    for (const TracedStep& step : steps) {
      if (step.kind != TracedStep::Kind::load) continue;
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

void price_overlap(const Launched& launched, const Workload& work, std::uint64_t blocks, Price& price) {
  const device::Gpu& gpu = launched.gpu;
  const Counters& counters = launched.counters;
  if (!has_step(counters, is_issued_work)) return;
  const PipelineTime time = Overlap(launched, work, blocks, price).time();
  using enum Limit;
  const auto bound = [&](Limit limit) -> double& { return price.bounds_ns[static_cast<std::size_t>(limit)]; };
  double running = time.cycles / gpu.clock_ghz();
  bound(copy_engine) = time.copy_cycles / gpu.clock_ghz();
  // Without products, it is the ordinary work that the other bounds describe.
  if (has_step(counters, [](const TracedStep& step) { return step.kind == TracedStep::Kind::product; })) {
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
  if (!has_step(counters, [](const TracedStep& step) { return step.kind == TracedStep::Kind::load; }))
    return std::nullopt;
  if (const std::optional<device::Gpu> slowed = slowed_for(gpu, compiled, counters))
    return pipeline_facts(*slowed, compiled, shape, counters, price);
  const engine::Kernel& kernel = *compiled.kernel;
  const Launched launch = launched(gpu, compiled, shape, counters);
  Workload work = demands_of(launch);
  add_latencies(launch, work);
  const Overlap overlap(launch, work, shape.blocks, price);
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
