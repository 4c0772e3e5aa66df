#include "runtime/observation.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/gpu/checks/execution_faults.hpp"
#include "analysis/gpu/checks/race_checker.hpp"
#include "analysis/gpu/cost/measure/block_totals.hpp"
#include "analysis/gpu/cost/pipeline/recorder.hpp"
#include "analysis/gpu/ordering/footprint.hpp"

namespace stridescope::runtime {

analysis::ArrayNames names_of(Context::State& context, Function::State& function, const engine::Launch& launch) {
  return analysis::ArrayNames(launch, function.argument_names(), [&context](const engine::Allocation& allocation) {
    return context.host_names.name_of(allocation);
  });
}

Observation observe(Context::State& context, Function::State& function, engine::Launch& launch) {
  const auto observer = launch.keeps_writes ? context.cost_model.observer(launch, function.compiled())
                                            : context.cost_model.sample_observer(launch, function.compiled());
  std::vector<engine::LaunchObserver*> observers{observer.get()};
  std::optional<analysis::RaceChecker> races;
  launch.check_definedness = context.options.checks;
  if (context.options.checks) observers.push_back(&races.emplace(launch));
  std::optional<analysis::PipelineRecorder> pipeline;
  if (analysis::PipelineRecorder::applies_to(*launch.kernel)) observers.push_back(&pipeline.emplace(launch));
  if (launch.onlooker != nullptr) observers.push_back(launch.onlooker);

  Observation seen{engine::run(launch, observers)};

  const analysis::ArrayNames names = names_of(context, function, launch);
  seen.counters = observer->finish(seen.outcome);
  if (pipeline) seen.counters.pipeline = pipeline->finish();
  // How long a loop that polls would sleep depends on the others' speed, and not on the model's order.
  if (seen.outcome.longest_sleep != 0 && std::ranges::count(analysis::polling_sites(*launch.kernel), true) == 0) {
    seen.counters.sleep_cycles = static_cast<double>(seen.outcome.longest_sleep);
  }
  seen.faults = analysis::execution_faults(launch, seen.outcome, names);
  if (races) std::ranges::move(races->faults(names), std::back_inserter(seen.faults));
  if (races && races->may_have_missed_races())
    Context::get().leave_unchecked("races with some of the threads that use one address, where there are more than 66");
  // The part that never ran may be what a fence is for.
  if (seen.outcome.end != engine::Outcome::End::finished) {
    std::erase_if(seen.faults,
                  [](const profile::Fault& fault) { return fault.rule() == profile::Rule::needless_fence; });
  }
  return seen;
}

Computation run_unobserved(Context::State& context, Function::State& function, engine::Launch& launch) {
  launch.check_definedness = false;
  analysis::BalanceObserver balance(launch);
  std::vector<engine::LaunchObserver*> observers;
  // With any observer, the engine works out what each bulk copy and wgmma touches.
  if (!analysis::PipelineRecorder::applies_to(*launch.kernel)) observers.push_back(&balance);
  Computation done{engine::run(launch, observers)};
  const engine::Outcome& outcome = done.outcome;
  if (!observers.empty() && outcome.end == engine::Outcome::End::finished) done.balance = balance.finish();
  if (!outcome.compiler_error.empty())
    Context::get().note(function.name +
                        " was interpreted, which is slower, since compiling it failed: " + outcome.compiler_error);
  if (!outcome.faults.empty())
    done.faults = analysis::execution_faults(launch, outcome, names_of(context, function, launch));
  return done;
}

}  // namespace stridescope::runtime
