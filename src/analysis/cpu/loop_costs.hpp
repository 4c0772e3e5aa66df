// What each check point's code costs the core apart from memory, and how many misses it lets the core overlap.
#pragma once

#include <vector>

#include "analysis/cpu/interpreter.hpp"
#include "profile/profile.hpp"

namespace stridescope::cpu {

class LoopCosts {
 public:
  // The interpreter must be finished, and outlive this.
  LoopCosts(const Interpreter& interpreter, const device::Cpu& device);

  memory::Parallelism parallelism_of(const SiteCounters& row) const;
  // The source loop that a site runs in, or its function if it is in none.
  SourceLine loop_of(std::uint32_t site) const;

  // Gives the profile its loops and branches. Its lines must have their loops and their stalls.
  void add_to(profile::Cpu& cpu) const;

 private:
  // Totals for the run. The last four include the loops inside.
  struct Point {
    double turns = 0, own_branch_misses = 0;
    double instructions = 0, misses = 0, far_misses = 0, branch_misses = 0;
  };

  void count_turns();
  SourceLine place_of(std::uint32_t point) const;
  void add_loops(profile::Cpu& cpu) const;
  void add_branches(profile::Cpu& cpu) const;

  const Interpreter& interpreter_;
  const Sites& sites_;
  const device::Cpu& device_;
  std::vector<Point> points_;
};

}  // namespace stridescope::cpu
