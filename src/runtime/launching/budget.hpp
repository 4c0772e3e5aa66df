// Decides how much of each launch is observed. It counts work and never seconds, so every run decides alike.
#pragma once

#include <cstdint>

#include "analysis/gpu/cost/counters.hpp"

namespace stridescope::runtime {

// The work of observing what these counters describe, in units of a plain warp instruction.
double work_of(const engine::Kernel& kernel, const analysis::Counters& counters);

// How often launches of one kernel, shape and pattern of accesses have been observed.
struct Acquaintance {
  unsigned observations = 0;
  bool is_outdated = false;  // Since the last one, a launch has reached new code or accessed memory otherwise.
  double work = 0, work_since_observed = 0;
};

class Budget {
 public:
  enum class Depth : std::uint8_t { none, sample, whole };
  struct Plan {
    Depth depth = Depth::none;
    double sample_work = 0;
  };

  explicit Budget(bool quick);

  // Whether the run is still small enough to be observed whole, this launch included.
  bool is_small(double work) const;
  // A launch that repeats another is observed only to see it with warm caches.
  Plan plan(const Acquaintance& known, double work, bool repeats) const;
  // No launch above this is observed whole.
  double largest_whole() const;
  // Whether a few blocks may be run to size a launch up.
  bool may_survey() const;
  // With --quick: how much more work may be computed, for a kernel that has had so much in so many launches.
  double computable(double kernel_work, std::uint64_t kernel_launches) const;

  void observed(double work) { observed_ += work; }
  void surveyed(double work) { surveyed_ += work; }
  void computed(double work) { computed_ += work; }

  struct Limits;

 private:
  const Limits& limits_;
  double observed_ = 0, surveyed_ = 0, computed_ = 0;
};

}  // namespace stridescope::runtime
