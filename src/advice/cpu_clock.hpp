// What the clock's samples say of code that the model does not see.
#pragma once

#include <functional>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::advice {

// Time that one of the user's lines spends in one place outside its own code.
struct OutsideTime {
  SourceLine where;                     // No line if the samples have no such caller.
  const profile::CpuFunction* called;   // The function that the line calls.
  const profile::CpuFunction* hottest;  // Where most of that time is spent.
  double share = 0;
};

// The largest first. `counts` chooses samples by the function that they were in, and `is_users` the caller that they
// are charged to.
std::vector<OutsideTime> outside_times(const profile::Cpu& cpu,
                                       const std::function<bool(const profile::CpuFunction&)>& counts,
                                       const std::function<bool(const profile::CallNode&)>& is_users);

double share_of_kind(const profile::Cpu& cpu, profile::CodeKind kind);

// What a run without warnings comes to, if that is not a clean verdict. Otherwise empty.
std::string cpu_reservation(const profile::Profile& profile);

// "The hottest loop is at a.c:12 in main, with 98% of the time." Empty for a profile without loops.
std::string hottest_loop_text(const profile::Profile& profile);

}  // namespace stridescope::advice
