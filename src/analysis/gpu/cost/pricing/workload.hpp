// Counters restated as what the machine code asks of the device.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "analysis/gpu/cost/price.hpp"
#include "analysis/gpu/cost/pricing/demand.hpp"
#include "analysis/gpu/cost/schedule/schedule.hpp"

namespace stridescope::analysis {

// How long a result may take, from the shortest time to the longest.
struct Delay {
  struct Outcome {
    double chance = 0, cycles = 0;
  };
  enum Source : std::uint8_t { kAtOnce, kL2, kFarL2, kNearDram, kFarDram, kSources };
  std::array<Outcome, kSources> outcomes{};

  static Delay fixed(double cycles) { return {{{{1, cycles}}}}; }
};

// One entry of Price::sites.
struct Item {
  SiteCost cost;
  Demand demand;
  Delay delay;
  double stalled = 0;  // Cycles of a block's slowest warp.
  double waited = 0;   // Cycles of all warps, if nothing were in their way.
};

// A stretch of the code in which a block's warps run freely: it ends at a barrier, or where an outermost loop begins
// or ends.
struct Segment {
  Demand demand;       // Of the whole launch.
  double latency = 0;  // Of a block's slowest warp, if nothing were in its way.
};

struct Workload {
  std::vector<double> run_executions;
  std::vector<Item> items;
  std::vector<std::uint32_t> item_of_step;
  std::vector<std::uint32_t> segment_of_step;
  std::vector<Segment> segments;
  double first_wait = 0;  // The part of the latency that is a block's first wait for L2 or DRAM.
  double typical_wait = 0;
  double code_bytes = 0;      // That executed.
  double barrier_cycles = 0;  // Their part of the demand on Server::constant.
};

struct Launched {
  const device::Gpu& gpu;
  const CompiledKernel& compiled;
  const Counters& counters;
  Occupancy occupancy;
  double warps_per_block = 1;
  double resident_blocks = 1;  // On a busy SM.
  double busy_sms = 1;
};

Launched launched(const device::Gpu& gpu, const CompiledKernel& compiled, const LaunchShape& shape,
                  const Counters& counters);

// The device with the clock that it has during this launch, if that is not its usual one.
std::optional<device::Gpu> slowed_for(const device::Gpu& gpu, const CompiledKernel& compiled, const Counters& counters);

// What a step asks apart from its access.
void add_step_demand(const device::Gpu& gpu, const Step& step, double executions, Demand& demand);
// Of an SM, if it did nothing but multiply-adds in this step's pipe and type.
double peak_flops_per_cycle(const device::Gpu& gpu, const Step& step);
// For which a matrix instruction keeps an SM's tensor cores busy.
double tensor_cycles(const device::Gpu& gpu, const Step& step);
Limit limit_of(Server server);

// Everything but the latencies, for the blocks that were counted.
Workload demands_of(const Launched& launch);

// The item of one of the counted accesses, and that of a step that spills `executions` times.
Item access_item(const Launched& launch, std::size_t access, std::span<const double> run_executions);
Item spill_item(const Launched& launch, const Step& step, double executions);

// Follows a block's slowest warp through the code, and fills in the latencies.
void add_latencies(const Launched& launch, Workload& workload);

}  // namespace stridescope::analysis
