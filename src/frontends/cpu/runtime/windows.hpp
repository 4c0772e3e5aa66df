// Answers the check points of instrumented code: record, or run plainly.
#pragma once

#include "frontends/cpu/runtime/thread.hpp"

namespace stridescope::cpu {

// For a thread that has taken a slot, that is about to leave it, and that has none any more.
void begin_windows(SlotState& state);
void end_windows();
void forget_windows();

// Threads that work side by side must stop being exact together, or the model would run some of them alone. So the
// thread that starts others gives each, and itself, an equal share of the exact part.
void share_exact_part();
void take_share_of_exact_part();
void take_back_exact_part();
// For the child of a fork, which gets an exact part of its own and stays in its parent's regions.
void restart_windows();

// The program calls stridescope_begin, so nothing outside its regions counts.
void expect_regions();

// Hands over what the thread's predictor has counted.
void report_branches();

}  // namespace stridescope::cpu
