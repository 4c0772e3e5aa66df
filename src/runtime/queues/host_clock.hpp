// The real time that the program spends between its calls, which its own events must show.
#pragma once

#include <chrono>
#include <utility>

namespace stridescope::runtime {

class HostClock {
 public:
  using Clock = std::chrono::steady_clock;

  void call_begins();
  void call_ends();
  // For time between calls that was the model's and not the program's.
  void discount(Clock::duration time) { discounted_ += time; }

  Clock::time_point latest_call() const { return ended_; }
  // Since the previous call.
  double gap_ns() const { return gap_ns_; }
  // The long stretches of work or sleep since this was last asked. Short ones, and time spent waiting for a core, are
  // left out, so that a program which only drives the device measures the same in every run.
  double take_pause_ns() { return std::exchange(pause_ns_, 0); }

 private:
  Clock::time_point ended_;
  Clock::duration discounted_{};
  const void* last_thread_ = nullptr;
  double gap_ns_ = 0, pause_ns_ = 0;
};

}  // namespace stridescope::runtime
