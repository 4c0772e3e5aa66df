// Turns cycles that a fix saves into a share of the program's time.
//
// A core works on while it waits for memory, so a loop takes longer than the larger of its work and its stalls, and
// less than their sum: here, the root of the sum of their squares. Where the device is the machine that ran the
// program, the clock has each loop's real time, and the waits, which are the less certain part, are scaled to agree
// with it.
#pragma once

#include <map>

#include "profile/profile.hpp"

namespace stridescope::replay {

struct LoopCycles {
  double compute = 0, branch_misses = 0, stalls = 0;
  // Misses in one set wait for each other, which the model does not count. So where a fix spreads them out, whatever
  // the clock shows beyond the model's stalls goes with them.
  bool ends_conflict = false;
};
using CyclesByLoop = std::map<SourceLine, LoopCycles>;

class TimeModel {
 public:
  // The profile must outlive this.
  TimeModel(const profile::Cpu& cpu, bool uses_clock);

  // In the model's cycles. Each part is held to what its loop has.
  double share_saved(const CyclesByLoop& savings) const;
  double share_of(const profile::CpuLoop& loop) const;
  // Null for a profile without loops.
  const profile::CpuLoop* hottest_loop() const;
  double total_cycles() const { return total_; }

 private:
  struct Loop {
    const profile::CpuLoop* described;
    double compute_scale = 1, wait_scale = 1;
    double cycles = 0;

    double cycles_without(const LoopCycles& saved) const;
    void agree_with(double measured);
  };

  std::map<SourceLine, Loop> loops_;
  double total_ = 0;
};

}  // namespace stridescope::replay
