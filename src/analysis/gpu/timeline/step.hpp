// One thing that the host or the device does, with all that its time depends on.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/timeline.hpp"

namespace stridescope::analysis {

using profile::WorkKind;

// Where a step ended.
struct StepEnd {
  std::uint64_t step = 0;
  double ns = 0;
  bool on_copy_engine = false;
};

struct TimelineStep {
  WorkKind kind = WorkKind::marker;
  std::uint32_t activity = 0;  // The same for all steps of one kind from one place in the program.
  std::vector<StepEnd> after;
  double bytes = 0, rows = 1;  // Of a graph's launch, `rows` counts the nodes that must be uploaded.
  // Of a kernel, without the fixed cost of a launch. Of an allocation or a release, the call's.
  double duration_ns = 0;
  double share = 1;          // How much of the device a kernel needs meanwhile.
  double device_ns = 0;      // What a kernel would take if the host's memory that it uses were the device's.
  double faulted_bytes = 0;  // Of managed memory, which the step's faults bring to its side.
  bool is_in_graph = false;
  bool is_pageable = false;
  bool is_timed = false;  // Of a marker.
  bool to_host = false;   // Of a prefetch.
  bool is_left_out = false;

  // What the fixes need to know.
  bool repeats = false;         // It does again what its activity did before: the same buffer, or the same pages.
  bool joins_previous = false;  // It could be part of its activity's previous step.
  bool is_unchanged = false;    // A copy of what the other side has.
  bool is_unread = false;  // A copy of which nothing was read the last time, or a wait that shows the host nothing.
  std::uint32_t allocated_by = 0;  // Of a release. The wait before it `repeats` if it is the same call's.
  double stale_bytes = 0;          // What copies would have to move if a kernel kept off the host's memory.
};

}  // namespace stridescope::analysis
