// Runs a launch, or a sample of it, under the observers.
#pragma once

#include <vector>

#include "runtime/state.hpp"

namespace stridescope::runtime {

struct Observation {
  engine::Outcome outcome;
  analysis::Counters counters;  // Of what ran.
  std::vector<profile::Fault> faults;
};

Observation observe(Context::State& context, Function::State& function, engine::Launch& launch);

// Bad accesses are made harmless here too, so they are still added to `faults`.
engine::Outcome run_unobserved(Context::State& context, Function::State& function, engine::Launch& launch,
                               std::vector<profile::Fault>& faults);

analysis::ArrayNames names_of(Context::State& context, Function::State& function, const engine::Launch& launch);

}  // namespace stridescope::runtime
