// What the files of this folder share and front ends need not see.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/queues/allocations.hpp"
#include "runtime/queues/copy_history.hpp"
#include "runtime/queues/deliveries.hpp"
#include "runtime/queues/host_clock.hpp"
#include "runtime/queues/host_watch.hpp"
#include "runtime/queues/managed_pages.hpp"
#include "runtime/queues/pool_parts.hpp"
#include "runtime/queues/synchronization.hpp"
#include "runtime/queues/timeline.hpp"

namespace stridescope::runtime {

struct Queues {
  Synchronization synchronization;
  HostWatch watch;
  Deliveries deliveries;
  HostClock host_clock;
  Timeline timeline;
  ManagedPages managed;
  PoolParts pools;
  CopyHistory copies;
  Allocations allocations;
  std::uint32_t queue_count = 0;  // Besides the default one.
  std::uint64_t kernels = 0;      // That have run.
  std::uint64_t waits = 0;        // Of the host.
};

Queues& queues();

// From now on the host follows these commands.
void host_learns(const analysis::VectorClock& clock);
bool has_parked_kernels();
// For something that must happen even if the program makes no further call.
void watch_over_queues();

}  // namespace stridescope::runtime
