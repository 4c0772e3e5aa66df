// Takes each launch the cheapest way that serves: observed whole, computed and estimated from a sample or from an
// earlier launch, skipped as a repeat, or with --quick left out.
#pragma once

#include <memory>

#include "runtime/launching/budget.hpp"
#include "runtime/launching/figures.hpp"
#include "runtime/launching/repeats.hpp"

namespace stridescope::runtime {

struct LaunchReport {
  engine::Outcome outcome;  // Of a launch that did not run, only what it would have touched.
  std::shared_ptr<const Figures> figures;
  profile::Profile part;
};

// Serves all the launches of one device.
class Launcher {
 public:
  explicit Launcher(Context::State& context);

  // One that the user has not `chosen` is not analysed.
  LaunchReport run(Function::State& function, engine::Launch& launch, bool chosen);

 private:
  class Task;

  Context::State& context_;
  Budget budget_;
  Repeats repeats_;
  // Other launches may run while one waits for them. Those under way, and those begun while another was.
  unsigned running_ = 0;
  std::uint64_t overlaps_ = 0;
};

}  // namespace stridescope::runtime
