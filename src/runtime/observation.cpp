#include "runtime/observation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/gpu/checks/execution_faults.hpp"
#include "analysis/gpu/checks/race_checker.hpp"
#include "support/format.hpp"

namespace stridescope::runtime {
namespace {

using End = engine::Outcome::End;

analysis::ArrayNames names_of(Context::State& context, Function::State& function, const engine::Launch& launch) {
  return analysis::ArrayNames(launch, function.argument_names(), [&context](const engine::Allocation& allocation) {
    return context.host_names.name_of(allocation, context.sources);
  });
}

// Lets the blocks that ran before a launch's early end stand for all of them, and says so.
void scale_to_grid(analysis::Counters& counters, const Function::State& function, const engine::Launch& launch,
                   End end) {
  const char* cause = end == End::assertion        ? "ended by a failed assertion"
                      : end == End::trap           ? "ended by a trap"
                      : end == End::stack_overflow ? "ended by a stack overflow"
                      : end == End::deadlock       ? "ended by a deadlock"
                                                   : "interrupted";
  const auto blocks = static_cast<double>(launch.grid.count());
  const std::string scaled = fmt::format(" Its figures are scaled up from the first {} of its {}.",
                                         format_count(counters.blocks), counted(blocks, "block"));
  Context::get().note(fmt::format("A launch of {} was {}.{}{}", function.name, cause,
                                  counters.blocks < blocks ? scaled : "",
                                  end == End::drained ? "" : " Work that blocks had still to do is not counted."));
  analysis::scale_work(counters, blocks / counters.blocks);
  counters.blocks = blocks;
}

}  // namespace

Observation observe(Context::State& context, Function::State& function, engine::Launch& launch) {
  const auto observer = context.cost_model.observer(launch, function.compiled());
  std::vector<engine::LaunchObserver*> observers{observer.get()};
  std::optional<analysis::RaceChecker> races;
  launch.check_definedness = context.options.checks;
  if (context.options.checks) observers.push_back(&races.emplace(launch));

  Observation seen{engine::run(launch, observers)};

  const analysis::ArrayNames names = names_of(context, function, launch);
  seen.counters = observer->finish(seen.outcome);
  seen.faults = analysis::execution_faults(launch, seen.outcome, names);
  if (races) std::ranges::move(races->faults(names), std::back_inserter(seen.faults));
  // The part that never ran may be what a fence is for.
  if (seen.outcome.end != End::finished) {
    std::erase_if(seen.faults,
                  [](const profile::Fault& fault) { return fault.rule() == profile::Rule::needless_fence; });
  }
  return seen;
}

engine::Outcome run_unobserved(Context::State& context, Function::State& function, engine::Launch& launch,
                               std::vector<profile::Fault>& faults) {
  launch.check_definedness = false;
  engine::Outcome outcome = engine::run(launch, {});
  if (!outcome.faults.empty())
    faults = analysis::execution_faults(launch, outcome, names_of(context, function, launch));
  return outcome;
}

profile::Profile report_launch(Context::State& context, Function::State& function, const engine::Launch& launch,
                               Observation& seen, double& duration_ns) {
  const analysis::CompiledKernel& compiled = function.compiled();
  const analysis::ArrayNames names = names_of(context, function, launch);
  analysis::Counters& counters = seen.counters;
  const End end = seen.outcome.end;
  if (end != End::finished) scale_to_grid(counters, function, launch, end);
  const analysis::Price cost = analysis::price(context.gpu, compiled, analysis::shape_of(launch), counters);
  profile::Profile part;
  profile::Kernel& kernel = part.kernels.emplace_back(describe(context.gpu, compiled, launch, counters, cost, names));
  if (!std::exchange(function.has_shown_code, true)) add_machine_code(compiled, kernel);
  kernel.name = function.name;
  kernel.dialect = function.module->source.dialect;
  part.launches.push_back({launch.kernel->symbol, launch.grid, launch.block, kernel.metrics});
  part.faults = std::move(seen.faults);
  if (context.options.replay && (end == End::finished || end == End::drained)) {
    const ModuleSource& source = function.module->source;
    const auto units = source.resources ? std::span<const std::string>() : function.module->code.units();
    part.trials = context.replayer.trials({launch, compiled, counters, cost, names, units, source.ptxas_options});
  }
  duration_ns = cost.duration_ns;
  return part;
}

}  // namespace stridescope::runtime
