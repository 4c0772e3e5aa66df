// Runs a launch, or a sample of it, under the observers.
#pragma once

#include <optional>
#include <vector>

#include "runtime/state.hpp"

namespace stridescope::runtime {

struct Observation {
  engine::Outcome outcome;
  analysis::Counters counters;  // Of what ran.
  std::vector<profile::Fault> faults;
};

Observation observe(Context::State& context, Function::State& function, engine::Launch& launch);

struct Computation {
  engine::Outcome outcome;
  std::optional<analysis::Balance> balance;
  std::vector<profile::Fault> faults;  // Bad accesses are found, and made harmless, here too.
};

Computation run_unobserved(Context::State& context, Function::State& function, engine::Launch& launch);

analysis::ArrayNames names_of(Context::State& context, Function::State& function, const engine::Launch& launch);

}  // namespace stridescope::runtime
