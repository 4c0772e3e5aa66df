#include "runtime/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>

#include "analysis/gpu/checks/execution_faults.hpp"
#include "analysis/gpu/checks/race_checker.hpp"
#include "runtime/children.hpp"
#include "runtime/interruption.hpp"
#include "runtime/state.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"

namespace stridescope::runtime {
namespace {

using End = engine::Outcome::End;

// Marks the record as incomplete for as long as a kernel runs.
class Busy {
 public:
  Busy(profile::Recorder* recorder, std::string_view kernel) : recorder_(recorder) { set(true, kernel); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { set(false, {}); }

 private:
  void set(bool busy, std::string_view kernel) {
    if (recorder_ != nullptr) recorder_->set_busy(busy, kernel);
  }

  profile::Recorder* recorder_;
};

// Counts the launch among those of the chosen kernels.
bool is_analysed(Context::State& context, const Function::State& function) {
  if (!function.chosen) return false;
  const std::uint64_t index = context.matching_launches++;
  const profile::RunOptions& options = context.options;
  return index >= options.skip_launches &&
         (!options.launch_count || index - options.skip_launches < *options.launch_count);
}

engine::Launch prepare(Context::State& context, Function& function, const LaunchRequest& request) {
  engine::Launch launch;
  launch.kernel = &function.kernel();
  launch.memory = &context.memory;
  launch.textures = request.textures;
  launch.grid = request.grid;
  launch.block = request.block;
  launch.dynamic_shared_bytes = static_cast<std::uint32_t>(request.dynamic_shared_bytes);
  launch.arguments = request.arguments;
  launch.shared_arguments = request.shared_arguments;
  launch.environment = request.environment;
  launch.barriers_need_all_threads = function.state().barriers_need_all_threads();
  launch.sms = context.gpu.sms;
  launch.blocks_per_sm = resident_blocks(function, request);
  launch.threads = static_cast<unsigned>(std::min<std::uint64_t>(context.options.threads, request.grid.count()));
  launch.start_ns = static_cast<std::uint64_t>(context.clock_ns);
  launch.clock_ghz = context.gpu.clock_ghz();
  return launch;
}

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

engine::Outcome run_analysed(Context::State& context, Function::State& function, engine::Launch& launch,
                             profile::Profile& part) {
  const analysis::CompiledKernel& compiled = function.compiled();
  const auto observer = context.cost_model.observer(launch, compiled);
  std::vector<engine::LaunchObserver*> observers{observer.get()};
  std::optional<analysis::RaceChecker> races;
  launch.check_definedness = context.options.checks;
  if (context.options.checks) observers.push_back(&races.emplace(launch));

  engine::Outcome outcome = engine::run(launch, observers);

  const analysis::ArrayNames names = names_of(context, function, launch);
  analysis::Counters counters = observer->finish(outcome);
  if (outcome.end != End::finished) scale_to_grid(counters, function, launch, outcome.end);
  const analysis::Price cost = analysis::price(context.gpu, compiled, analysis::shape_of(launch), counters);
  profile::Kernel& kernel = part.kernels.emplace_back(describe(context.gpu, compiled, launch, counters, cost, names));
  if (!std::exchange(function.has_shown_code, true)) add_machine_code(compiled, kernel);
  kernel.name = function.name;
  kernel.dialect = function.module->source.dialect;
  part.launches.push_back({launch.kernel->symbol, launch.grid, launch.block, kernel.metrics});
  part.faults = analysis::execution_faults(launch, outcome, names);
  if (races) std::ranges::move(races->faults(names), std::back_inserter(part.faults));
  // The part that never ran may be what a fence is for.
  if (outcome.end != End::finished) {
    std::erase_if(part.faults, [](const profile::Fault& fault) { return fault.rule == "needless-fence"; });
  }
  if (context.options.replay && (outcome.end == End::finished || outcome.end == End::drained)) {
    const ModuleSource& source = function.module->source;
    const auto units = source.resources ? std::span<const std::string>() : function.module->code.units();
    part.trials = context.replayer.trials({launch, compiled, counters, cost, names, units, source.ptxas_options});
  }
  context.clock_ns += cost.duration_ns;
  return outcome;
}

// Bad accesses are made harmless here too, so they are still reported.
engine::Outcome run_plain(Context::State& context, Function::State& function, engine::Launch& launch,
                          profile::Profile& part) {
  launch.check_definedness = false;
  engine::Outcome outcome = engine::run(launch, {});
  if (!outcome.faults.empty()) {
    part.faults = analysis::execution_faults(launch, outcome, names_of(context, function, launch));
  }
  context.clock_ns += context.gpu.dispatch.launch_ns;
  Context::get().note("Launches that were not chosen ran without analysis, and took no modelled time.");
  return outcome;
}

LaunchResult launch_alone(Function& function, const LaunchRequest& request, Children& children) {
  Context::State& context = Context::get().state();
  LaunchResult result{.refusal = refuse(function, request)};
  result.start_ns = result.end_ns = Context::get().now_ns();
  if (result.refusal) return result;

  Interruption interruption;
  const Busy busy(context.recorder.get(), function.name());
  engine::Launch prepared = prepare(context, function, request);
  prepared.children = &children;
  std::optional<ProgressBar> bar;
  if (context.options.progress) bar.emplace(function.name(), request.grid.count());
  const bool analysed = is_analysed(context, function.state());
  prepared.progress = [&](std::uint64_t blocks) {
    if (bar) bar->update(blocks);
    return analysed && context.recorder ? interruption.control() : engine::LaunchControl::proceed;
  };
  profile::Profile part;
  const auto run = analysed ? run_analysed : run_plain;
  const engine::Outcome outcome = run(context, function.state(), prepared, part);
  bar.reset();

  if (!part.kernels.empty() || !part.faults.empty()) Context::get().record(std::move(part));
  if (request.printed != nullptr) {
    *request.printed += outcome.printed;
  } else {
    std::fwrite(outcome.printed.data(), 1, outcome.printed.size(), stdout);
  }
  std::fwrite(outcome.errors.data(), 1, outcome.errors.size(), stderr);

  result.end = outcome.end;
  result.end_ns = Context::get().now_ns();
  context.clock_ns += context.gpu.dispatch.queue_gap_ns;
  return result;
}

}  // namespace

LaunchResult launch(Function& function, const LaunchRequest& request) {
  Children children(*function.state().module);
  LaunchResult result = launch_alone(function, request, children);
  for (auto child = children.next(); child && result.end == End::finished; child = children.next()) {
    const LaunchResult own = launch_alone(*child->function,
                                          {.grid = child->request.grid,
                                           .block = child->request.block,
                                           .dynamic_shared_bytes = child->request.shared_bytes,
                                           .arguments = child->arguments,
                                           .textures = request.textures,
                                           .printed = request.printed},
                                          children);
    result.end = own.end;
    result.end_ns = own.end_ns;
  }
  return result;
}

}  // namespace stridescope::runtime
