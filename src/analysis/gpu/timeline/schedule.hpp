// Places steps in time, in the order in which the host makes them. docs/timeline.md explains the model.
#pragma once

#include <deque>
#include <map>

#include "analysis/gpu/timeline/step.hpp"
#include "device/gpu.hpp"

namespace stridescope::analysis {

struct Placement {
  double queued_ns = 0, start_ns = 0, end_ns = 0;
  double migrated_ns = 0;  // Before a kernel's start, for its faults.
  bool on_copy_engine = false;
};

// Its memory is bounded: the host waits when the device is too far behind, and what lies before the host is summed up.
class TimelineSchedule {
 public:
  explicit TimelineSchedule(const device::Gpu& gpu) : gpu_(&gpu), costs_(&gpu.host) {}

  Placement add(const TimelineStep& step);

  double host_ns() const { return host_ns_; }
  // When the device ends its last work.
  double end_ns() const { return end_ns_; }
  profile::TimeShares shares() const;

 private:
  // What is in use from one moment until the next that is listed. Each is a share of the whole.
  struct Load {
    double compute = 0, upload = 0, download = 0;
    bool kernel = false, migration = false, copy = false;

    bool operator==(const Load&) const = default;
  };
  struct Account {
    profile::TimeShares shares, idle;  // The second counts once more work follows it.
    bool has_begun = false;

    void add(const Load& load, double ns, double profile::TimeShares::* if_idle);
  };

  Placement on_host(const TimelineStep& step, double ready_ns);
  Placement on_device(const TimelineStep& step);
  double call_ns(const TimelineStep& step) const;
  double transfer_ns(const TimelineStep& step) const;
  // Runs work of a length at as much of its need as is free from a moment on, and returns when it began and ended.
  std::pair<double, double> occupy(double from_ns, double length_ns, const Load& need);
  std::map<double, Load>::iterator split(double ns);
  void advance_host(double to_ns, double profile::TimeShares::* if_idle = &profile::TimeShares::launches_ns);

  const device::Gpu* gpu_;
  const device::HostCosts* costs_;
  double host_ns_ = 0, end_ns_ = 0;
  std::map<double, Load> loads_{{0, Load()}};  // The first is at the host's time, and the last is idle.
  std::deque<double> queued_ends_;
  Account account_;
};

}  // namespace stridescope::analysis
