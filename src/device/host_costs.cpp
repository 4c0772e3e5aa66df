#include "device/host_costs.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace stridescope::device {

HostCosts read_host_costs(Fields& fields, double bus_gb_per_s) {
  constexpr double kProbedBus = 53, kSlowestRate = 1e-3;
#define STRIDESCOPE_FIELD(name) {#name, &HostCosts::name}
  // clang-format off
  constexpr std::pair<std::string_view, double HostCosts::*> kFields[] = {
      STRIDESCOPE_FIELD(launch_call_ns), STRIDESCOPE_FIELD(copy_call_ns), STRIDESCOPE_FIELD(small_call_ns),
      STRIDESCOPE_FIELD(wait_call_ns), STRIDESCOPE_FIELD(graph_call_ns), STRIDESCOPE_FIELD(graph_upload_ns),
      STRIDESCOPE_FIELD(round_trip_ns), STRIDESCOPE_FIELD(kernel_ns), STRIDESCOPE_FIELD(graph_node_ns),
      STRIDESCOPE_FIELD(event_ns), STRIDESCOPE_FIELD(fill_ns), STRIDESCOPE_FIELD(host_function_ns),
      STRIDESCOPE_FIELD(copy_ns), STRIDESCOPE_FIELD(copy_row_ns), STRIDESCOPE_FIELD(engine_switch_ns),
      STRIDESCOPE_FIELD(pageable_gb_per_s), STRIDESCOPE_FIELD(bus_request_ns), STRIDESCOPE_FIELD(bus_partial_write_ns),
      STRIDESCOPE_FIELD(bus_latency_ns), STRIDESCOPE_FIELD(allocate_ns), STRIDESCOPE_FIELD(allocate_gb_per_s),
      STRIDESCOPE_FIELD(free_ns), STRIDESCOPE_FIELD(free_gb_per_s), STRIDESCOPE_FIELD(pin_gb_per_s),
      STRIDESCOPE_FIELD(unpin_ns), STRIDESCOPE_FIELD(unpin_gb_per_s), STRIDESCOPE_FIELD(register_ns),
      STRIDESCOPE_FIELD(register_gb_per_s), STRIDESCOPE_FIELD(managed_ns), STRIDESCOPE_FIELD(pool_growth_ns),
      STRIDESCOPE_FIELD(pool_growth_gb_per_s), STRIDESCOPE_FIELD(fault_ns), STRIDESCOPE_FIELD(device_fault_gb_per_s),
      STRIDESCOPE_FIELD(host_fault_gb_per_s), STRIDESCOPE_FIELD(prefetch_ns), STRIDESCOPE_FIELD(host_prefetch_gb_per_s)};
  // clang-format on
#undef STRIDESCOPE_FIELD

  HostCosts costs;
  for (double* rate : {&costs.pageable_gb_per_s, &costs.device_fault_gb_per_s, &costs.host_fault_gb_per_s,
                       &costs.host_prefetch_gb_per_s}) {
    *rate = std::min(*rate, bus_gb_per_s);
  }
  for (double* time : {&costs.bus_request_ns, &costs.bus_partial_write_ns}) *time *= kProbedBus / bus_gb_per_s;
  for (const auto& [name, member] : kFields) {
    const std::string field = "host." + std::string(name);
    if (fields.has(field)) costs.*member = fields.number(field, name.ends_with("_per_s") ? kSlowestRate : 0);
  }
  if (fields.has("host.duplex")) costs.duplex = fields.number("host.duplex", 1, 2);
  return costs;
}

}  // namespace stridescope::device
