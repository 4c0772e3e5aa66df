// Samples the processor time and the page faults of the next program that this thread starts, and of its descendants.
//
// The kernel's software events do it from outside, with no hardware counters: the program gets no signal, timer, thread
// or descriptor, and none of its calls is interrupted.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "frontends/cpu/clock/samples.hpp"
#include "support/files.hpp"

namespace stridescope::cpu {

class ClockSampler {
 public:
  ClockSampler();
  ClockSampler(const ClockSampler&) = delete;
  ClockSampler& operator=(const ClockSampler&) = delete;
  ~ClockSampler();

  // Why the system does not allow it. Empty if it does.
  const std::string& refusal() const { return refusal_; }
  // Call it once the program has been waited for.
  Samples stop();

 private:
  struct Ring {
    FileDescriptor clock, page_faults;
    void* memory = nullptr;
  };

  bool open_rings();
  void close_rings();
  void read_until_stopped();
  void drain(const Ring& ring);
  void take(std::string_view record);

  std::vector<Ring> rings_;  // One for each core.
  std::string refusal_;
  Samples samples_;
  std::set<std::uint32_t> model_processes_;
  double lost_ = 0, kernel_seconds_before_;
  FileDescriptor stop_signal_;
  std::thread reader_;
};

}  // namespace stridescope::cpu
