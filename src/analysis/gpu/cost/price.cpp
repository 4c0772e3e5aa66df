#include "analysis/gpu/cost/price.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/gpu/cost/pipeline/overlap.hpp"
#include "analysis/gpu/cost/pricing/outside_waits.hpp"
#include "analysis/gpu/cost/pricing/waves.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

constexpr std::array<Limit, kServers> kLimitOfServer = {
    Limit::issue,    Limit::fp32,     Limit::integer,   Limit::integer,  Limit::fp16, Limit::fp64,
    Limit::special,  Limit::tensor,   Limit::l1,        Limit::constant, Limit::link, Limit::link,
    Limit::l2_reads, Limit::l2_reads, Limit::l2_writes, Limit::atomics,  Limit::dram, Limit::dram};

double& bound(Price& price, Limit limit) { return price.bounds_ns[static_cast<std::size_t>(limit)]; }

// Nothing else happens while the first warps fetch their parameters and code, and while the last stores drain.
// validation/h200-mechanisms/programs/short.cu shows each part.
double start_and_end_cycles(const device::Gpu& gpu, const Workload& work) {
  constexpr double kPreloadedBytes = 2048, kBytesPerMiss = 8192;
  const double code_misses = work.code_bytes > kPreloadedBytes ? std::max(work.code_bytes / kBytesPerMiss, 1.0) : 0;
  return (1 + code_misses) * gpu.latency.dram + gpu.latency.l2;
}

// Time is divided among the limits by the squares of their bounds, so a near second gets its due and small ones next to
// nothing, and then among the items by what each asks of that limit.
void divide_time(const Demand& total, const std::array<double, kServers>& server_ns, double scale, Workload& work,
                 Price& price) {
  const double latency_ns = bound(price, Limit::latency), dispatch_ns = bound(price, Limit::dispatch);
  double stalled = 0;
  for (const Item& item : work.items) stalled += item.stalled;
  const double squares = std::inner_product(server_ns.begin(), server_ns.end(), server_ns.begin(),
                                            latency_ns * latency_ns + dispatch_ns * dispatch_ns);
  const double per_square = squares > 0 ? (price.duration_ns - bound(price, Limit::launch)) / squares : 0;
  Demand rate;
  for (std::size_t i = 0; i < kServers; ++i) {
    if (total.cycles[i] > 0) rate.cycles[i] = per_square * server_ns[i] * server_ns[i] / total.cycles[i];
  }
  const double stall_rate = stalled > 0 ? per_square * latency_ns * latency_ns / stalled : 0;
  price.sites.reserve(work.items.size());
  for (Item& item : work.items) {
    SiteCost& cost = item.cost;
    cost.duration_ns = std::inner_product(rate.cycles.begin(), rate.cycles.end(), item.demand.cycles.begin(),
                                          item.stalled * stall_rate);
    for (double* figure : {&cost.requests, &cost.transactions, &cost.ideal, &cost.l2_read_sectors,
                           &cost.dram_read_bytes, &cost.instructions}) {
      *figure *= scale;
    }
    price.sites.push_back(cost);
  }
}

void name_limits(Price& price) {
  std::array<std::size_t, kLimits> order{};
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + 2, order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(price.bounds_ns[a], b) > std::pair(price.bounds_ns[b], a);
  });
  price.limit = static_cast<Limit>(order[0]);
  price.next_limit = static_cast<Limit>(order[1]);
}

}  // namespace

Limit limit_of(Server server) { return kLimitOfServer[static_cast<std::size_t>(server)]; }

Price price(const device::Gpu& gpu, const CompiledKernel& compiled, const LaunchShape& shape,
            const Counters& counters) {
  if (const std::optional<device::Gpu> slowed = slowed_for(gpu, compiled, counters))
    return price(*slowed, compiled, shape, counters);
  const Launched launch = launched(gpu, compiled, shape, counters);
  Price result;
  result.occupancy = launch.occupancy;
  const std::uint64_t blocks = std::max<std::uint64_t>(shape.blocks, 1);
  const auto on_busiest = static_cast<double>(divide_up(blocks, gpu.sms));
  const double places = std::max(result.occupancy.blocks_per_sm, 1U);
  result.waves = static_cast<double>(blocks) / places / gpu.sms;
  result.resident_warps = launch.resident_blocks * launch.warps_per_block;

  Workload work = demands_of(launch);
  add_latencies(launch, work);
  result.wait_cycles = work.typical_wait;
  const double ghz = gpu.clock_ghz();
  bound(result, Limit::launch) = gpu.dispatch.launch_ns + start_and_end_cycles(gpu, work) / ghz;
  result.duration_ns = bound(result, Limit::launch) + launch_cycles(launch, work, blocks) / ghz;

  Demand total;
  double latency = 0;
  for (const Segment& segment : work.segments) {
    total.add(segment.demand);
    latency += segment.latency;
  }
  const double per_block = 1 / std::max(counters.blocks, 1.0);
  std::array<double, kServers> server_ns{};
  for (std::size_t i = 0; i < kServers; ++i) {
    server_ns[i] =
        total.cycles[i] * per_block * (i < kFirstSharedServer ? on_busiest : static_cast<double>(blocks)) / ghz;
    bound(result, kLimitOfServer[i]) = std::max(bound(result, kLimitOfServer[i]), server_ns[i]);
  }
  if (work.barrier_cycles > total[Server::constant] / 2) {
    std::swap(bound(result, Limit::constant), bound(result, Limit::barriers));
  }
  bound(result, Limit::latency) =
      latency * std::max(std::ceil(on_busiest / places), counters.balance.longest_block) / ghz;
  bound(result, Limit::dispatch) = static_cast<double>(blocks - 1) * gpu.dispatch.block_ns;
  price_overlap(launch, work, blocks, result);
  divide_time(total, server_ns, static_cast<double>(blocks) * per_block, work, result);
  add_outside_waits(gpu, counters, static_cast<double>(blocks), result);
  name_limits(result);
  return result;
}

}  // namespace stridescope::analysis
