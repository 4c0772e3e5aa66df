// The process's modelled timeline. Steps are placed as they happen, and priced with their fixes a stretch at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/gpu/timeline/schedule.hpp"
#include "runtime/queues/job.hpp"

namespace stridescope::runtime {

class Timeline {
 public:
  Timeline();

  // Fills in the completion's times.
  void place(analysis::TimelineStep step, const std::vector<Ticket>& after, Completion& completion);
  void place_on_host(analysis::TimelineStep step, const Activity& activity);
  void place_signal(Completion& signal);
  void wait(const std::vector<Ticket>& tickets, const CallSite& site);
  // For a query, which takes a little of the host's time.
  bool host_has_reached(const std::vector<Ticket>& tickets, double allowance_ns);
  // About when a command behind these would start.
  double earliest_start_ns(const std::vector<Ticket>& after) const;

  double host_ns() const { return schedule_.host_ns(); }
  profile::TimeShares shares() const { return schedule_.shares(); }
  void add_range(std::string name, std::uint32_t depth, double start_ns);

  // Adds what is new to the record. The fixes of the last steps come only at the end.
  void record(bool is_the_end);

 private:
  analysis::Placement add(analysis::TimelineStep step, const std::vector<Ticket>& after, const Activity& activity,
                          std::uint32_t queue);
  void add_span(profile::TimelineSpan span, const Activity* activity);
  void catch_up_with_the_host();
  void price_fixes();

  analysis::TimelineSchedule schedule_, before_steps_;
  std::vector<analysis::TimelineStep> steps_;
  std::uint64_t first_step_ = 1;
  const Activity* latest_ = nullptr;
  double last_end_ns_ = 0;
  // How far the host has really come, with its own work, and with its polling too.
  double reached_ns_ = 0, polled_ns_ = 0, pause_ns_ = 0;

  profile::Timeline unrecorded_;
  profile::TimeShares recorded_;
  std::uint64_t room_for_spans_;
  std::chrono::steady_clock::time_point recorded_at_;
};

}  // namespace stridescope::runtime
