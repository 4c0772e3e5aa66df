// Compares two runs. Kernels match by name, or by their work if they were renamed, and findings by kernel, array and
// rule, so moved lines do not matter.
#pragma once

#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::advice {

enum class Trend { same, better, worse, added, removed };

// A kernel, all kernels together, or the CPU code.
struct CostChange {
  std::string name;
  profile::Checked time;
  Trend trend = Trend::same;
  std::vector<profile::Checked> counters;  // Those that moved by more than the threshold.
  std::string earlier_name;                // Of a kernel that was renamed.
};

struct FindingChange {
  std::string kernel;
  profile::Finding finding;  // From the later run, unless it was removed.
  Trend trend = Trend::same;
};

struct Gate {
  double threshold = 0.05;                                // The share by which time may grow.
  profile::Severity severity = profile::Severity::error;  // The mildest new finding that fails.
};

struct Comparison {
  std::vector<CostChange> costs;
  std::vector<FindingChange> findings;   // Errors and warnings.
  std::vector<std::string> regressions;  // Why the gate fails; empty if it passes.
};

// Throws an Error if the runs cannot be compared: their devices differ, or one did not finish.
Comparison compare(const profile::Profile& before, const profile::Profile& after, const Gate& gate);

}  // namespace stridescope::advice
