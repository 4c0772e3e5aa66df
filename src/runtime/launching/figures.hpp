// From a launch's counters to its part of the profile.
#pragma once

#include <memory>
#include <vector>

#include "runtime/launching/history.hpp"
#include "runtime/state.hpp"

namespace stridescope::runtime {

struct Priced {
  analysis::Price price;
  profile::Kernel record;
};

// All that is reported of one launch, and again of each that repeats it.
struct Figures {
  analysis::Counters counters;                 // Of the whole launch.
  std::shared_ptr<const Reference> reference;  // It holds what the counters point to.
  std::shared_ptr<const Priced> priced;        // Null for a launch that the user did not choose.
  std::vector<profile::Fault> faults;
  profile::Coverage coverage;
};

std::shared_ptr<const Priced> price_launch(Context::State& context, Function::State& function,
                                           const engine::Launch& launch, const analysis::Counters& counters);

// With `may_replay`, changes to the launch are priced too.
profile::Profile report_launch(Context::State& context, Function::State& function, const engine::Launch& launch,
                               const Figures& figures, bool may_replay);

}  // namespace stridescope::runtime
