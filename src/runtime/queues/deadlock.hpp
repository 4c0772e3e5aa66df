// Says who waits for whom when the queues and the host can make no progress.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "runtime/queues/job.hpp"

namespace stridescope::runtime {

struct HostWait {
  const CallSite* site = nullptr;
  Ticket ticket;
};

// A kernel that only waits for itself has a finding of its own, and gets none from here.
void report_waits(const std::vector<HostWait>& waits, const std::map<std::uint64_t, Job>& unended);

// Where no call of the program's can return an error.
[[noreturn]] void end_deadlocked_process();

}  // namespace stridescope::runtime
