// What the work around kernels costs: the [host] table of a GPU's description. Each field is optional, and its default
// is what validation/h100-timeline/probe.txt shows. Times are nanoseconds, and rates gigabytes a second.
#pragma once

#include "device/fields.hpp"

namespace stridescope::device {

struct HostCosts {
  // On the host, for each call.
  double launch_call_ns = 3300, copy_call_ns = 1600, small_call_ns = 1000, wait_call_ns = 400;
  double graph_call_ns = 1700, graph_upload_ns = 950;  // The second is for each node, at a graph's first launch.
  double round_trip_ns = 3600;  // From a call to the idle device, and from there to a wait's end.

  // On the device, for each command of a queue.
  double kernel_ns = 1450, graph_node_ns = 330, event_ns = 1280, fill_ns = 800, host_function_ns = 22000;
  double copy_ns = 2000, copy_row_ns = 3.7;
  double engine_switch_ns = 4700;  // Between a kernel and a copy that needs a copy engine.
  double duplex = 1.27;            // What both directions of the bus carry together, against one alone.
  double pageable_gb_per_s = 10;

  // A kernel's accesses to the host's memory.
  double bus_request_ns = 1.58, bus_partial_write_ns = 2, bus_latency_ns = 1260;

  // Getting memory from the driver, and giving it back. Small allocations share its blocks.
  double allocate_ns = 45000, allocate_gb_per_s = 17000, free_ns = 36000, free_gb_per_s = 3400;
  double pin_gb_per_s = 2.7, unpin_ns = 200000, unpin_gb_per_s = 13;
  double register_ns = 40000, register_gb_per_s = 38;
  double managed_ns = 9000;
  double pool_growth_ns = 85000, pool_growth_gb_per_s = 460;

  // Managed memory: the first fault of a kernel or of the host, and the rate of those that follow.
  double fault_ns = 90000, device_fault_gb_per_s = 8.5, host_fault_gb_per_s = 4.2;
  double prefetch_ns = 25000, host_prefetch_gb_per_s = 13.7;
};

// Default rates are at most the bus's, and the bus's requests are slower on a slower one.
HostCosts read_host_costs(Fields& fields, double bus_gb_per_s);

}  // namespace stridescope::device
