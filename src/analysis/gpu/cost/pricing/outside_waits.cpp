#include "analysis/gpu/cost/pricing/outside_waits.hpp"

#include <algorithm>
#include <cmath>

namespace stridescope::analysis {
namespace {

constexpr double kSectorBytes = 32;

double& bound(Price& price, Limit limit) { return price.bounds_ns[static_cast<std::size_t>(limit)]; }

// L2 keeps nothing of the host's memory, so all that passes L1 crosses the bus.
double bus_ns(const device::Gpu& gpu, const AccessCounters& access) {
  if (access.allocation == nullptr || !access.allocation->is_across_the_bus) return 0;
  const double partial = access.kind == engine::AccessKind::store ? access[Count::partial_sectors] : 0;
  return std::max({access[Count::l2_sectors] * kSectorBytes / gpu.dispatch.host_gb_per_s,
                   access[Count::l2_requests] * gpu.host.bus_request_ns, partial * gpu.host.bus_partial_write_ns});
}

void add_bus(const device::Gpu& gpu, const Counters& counters, double blocks, Price& price) {
  double reads = 0, writes = 0, waits = 0;
  for (const AccessCounters& access : counters.accesses) {
    const double ns = bus_ns(gpu, access);
    (access.kind == engine::AccessKind::load ? reads : writes) += ns;
    if (ns > 0 && access.kind != engine::AccessKind::store) waits += access[Count::missed_requests];
  }
  if (reads + writes == 0) return;
  const double scale = blocks / std::max(counters.blocks, 1.0);
  const double warps = std::max(price.resident_warps * std::min<double>(blocks, gpu.sms), 1.0);
  // Loads that a warp makes together wait together, which the bound of the device's own latency knows.
  const double latency_ns = std::min(scale * waits / warps * gpu.host.bus_latency_ns,
                                     bound(price, Limit::latency) * gpu.host.bus_latency_ns * gpu.clock_ghz() /
                                         std::max(price.wait_cycles, gpu.latency.l2));
  bound(price, Limit::bus) =
      std::max(scale * std::max({reads, writes, (reads + writes) / gpu.host.duplex}), latency_ns);
  price.bus_delay_ns = std::max(bound(price, Limit::launch) + bound(price, Limit::bus) - price.duration_ns, 0.0);
  price.duration_ns += price.bus_delay_ns;
  for (SiteCost& site : price.sites) {
    if (site.access == SiteCost::kNoAccess) continue;
    site.duration_ns += price.bus_delay_ns * bus_ns(gpu, counters.accesses[site.access]) / (reads + writes);
  }
}

}  // namespace

void add_outside_waits(const device::Gpu& gpu, const Counters& counters, double blocks, Price& price) {
  add_bus(gpu, counters, blocks, price);
  if (counters.sleep_cycles == 0) return;
  bound(price, Limit::sleep) = counters.sleep_cycles * std::ceil(price.waves) / gpu.clock_ghz();
  price.duration_ns = std::max(price.duration_ns, bound(price, Limit::launch) + bound(price, Limit::sleep));
}

double device_share(const device::Gpu& gpu, const Price& price, double blocks) {
  const auto bound_of = [&](std::size_t limit) { return price.bounds_ns[limit]; };
  const double busy_sms = std::min(blocks / gpu.sms, 1.0);
  double busy_ns = 0;
  for (std::size_t index = 0; index < kLimits; ++index) {
    const auto limit = static_cast<Limit>(index);
    if (limit <= Limit::link) busy_ns = std::max(busy_ns, bound_of(index) * busy_sms);
    if ((limit > Limit::link && limit <= Limit::dispatch) || limit == Limit::bus)
      busy_ns = std::max(busy_ns, bound_of(index));
  }
  return std::min(std::max(price.waves, busy_ns / std::max(price.duration_ns - gpu.dispatch.launch_ns, 1.0)), 1.0);
}

}  // namespace stridescope::analysis
