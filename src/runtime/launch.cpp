#include "runtime/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "analysis/gpu/cost/pricing/outside_waits.hpp"
#include "runtime/children.hpp"
#include "runtime/clusters.hpp"
#include "runtime/interruption.hpp"
#include "runtime/launching/launcher.hpp"
#include "runtime/quick.hpp"
#include "runtime/state.hpp"
#include "runtime/unwritten_memory.hpp"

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

bool is_past_window(const Context::State& context) {
  const profile::RunOptions& options = context.options;
  return options.launch_count && context.matching_launches >= options.skip_launches &&
         context.matching_launches - options.skip_launches >= *options.launch_count;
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
  launch.argument_regions = request.argument_regions;
  launch.stack_limit = request.stack_limit;
  launch.cluster = cluster_of(function, request);
  if (launch.cluster_size() > 1) launch.resident_clusters = resident_clusters(function, request);
  launch.environment = request.environment;
  launch.sms = context.gpu.sms;
  launch.blocks_per_sm = resident_blocks(function, request);
  launch.threads = static_cast<unsigned>(std::min<std::uint64_t>(context.options.threads, request.grid.count()));
  launch.start_ns = static_cast<std::uint64_t>(request.start_ns);
  launch.park = request.park;
  launch.parks_when_busy = request.parks_when_busy;
  const device::Gpu::Latency& latency = context.gpu.latency;
  launch.latencies = {static_cast<std::uint32_t>(latency.arithmetic), static_cast<std::uint32_t>(latency.shared),
                      static_cast<std::uint32_t>(latency.l2)};
  launch.clock_ghz = context.gpu.clock_ghz();
  return launch;
}

profile::Fault failure_of(const Function& function, const engine::Outcome& outcome) {
  const engine::Kernel& kernel = function.kernel();
  // "file:line: function: block: [0,0,0], thread: [0,0,0] Assertion `x` failed."
  std::string_view message = std::string_view(outcome.errors).substr(0, outcome.errors.find(" failed.\n"));
  message.remove_prefix(std::min(message.find('`'), message.size()));
  return {.details = profile::FailedKernel{function.name(), outcome.end == End::assertion, std::string(message)},
          .symbol = kernel.symbol,
          .where = outcome.end_site ? kernel.line_of(*outcome.end_site) : kernel.where};
}

void add_child(LaunchResult& result, const LaunchResult& child) {
  result.end = child.end;
  result.duration_ns += child.duration_ns;
  result.bus_ns += child.bus_ns;
  result.device_share = std::max(result.device_share, child.device_share);
  result.footprint.insert(result.footprint.end(), child.footprint.begin(), child.footprint.end());
  result.footprint_is_whole &= child.footprint_is_whole;
  for (const engine::Touch& touch : child.touched) {
    auto known = std::ranges::find(result.touched, touch.allocation, &engine::Touch::allocation);
    if (known == result.touched.end()) known = result.touched.insert(known, touch);
    *known = {touch.allocation, known->read || touch.read, known->written || touch.written};
  }
}

LaunchResult launch_alone(Function& function, const LaunchRequest& request, Children& children) {
  Context::State& context = Context::get().state();
  LaunchResult result{.refusal = refuse(function, request)};
  if (result.refusal) return result;

  Interruption interruption;
  const Busy busy(context.recorder.get(), function.name());
  engine::Launch prepared = prepare(context, function, request);
  prepared.children = &children;
  note_launch(prepared);
  const bool analysed = is_analysed(context, function.state());
  prepared.progress = [&](const engine::LaunchProgress&) {
    return analysed && context.recorder ? interruption.control() : engine::LaunchControl::proceed;
  };
  std::optional<analysis::FootprintObserver> footprint;
  if (request.wants_footprint) prepared.onlooker = &footprint.emplace(prepared);
  if (!context.launcher) context.launcher = std::make_shared<Launcher>(context);
  auto [outcome, figures, part] = context.launcher->run(function.state(), prepared, analysed);
  result.duration_ns = analysed ? figures->priced->price.duration_ns : context.gpu.dispatch.launch_ns;
  if (!analysed) Context::get().note("Launches that were not chosen ran without analysis, and took no modelled time.");
  if (analysed) {
    result.bus_ns = figures->priced->price.bus_delay_ns;
    result.device_share =
        analysis::device_share(context.gpu, figures->priced->price, static_cast<double>(request.grid.count()));
  }
  if (footprint) {
    result.footprint = footprint->finish();
    result.footprint_is_whole = footprint->saw_every_block();
  }
  if (outcome.end == End::assertion || outcome.end == End::trap) part.faults.push_back(failure_of(function, outcome));

  if (!part.kernels.empty() || !part.faults.empty()) Context::get().record(std::move(part));
  if (request.printed != nullptr) {
    *request.printed += outcome.printed;
  } else {
    std::fwrite(outcome.printed.data(), 1, outcome.printed.size(), stdout);
  }
  std::fwrite(outcome.errors.data(), 1, outcome.errors.size(), stderr);

  result.end = outcome.end;
  result.touched = std::move(outcome.touched);
  // They are freed all at once, and only so many freed allocations are remembered.
  std::erase_if(result.touched,
                [&](const engine::Touch& touch) { return children.is_argument_buffer(*touch.allocation); });
  return result;
}

}  // namespace

LaunchResult launch(Function& function, const LaunchRequest& request) {
  Children children(*function.state().module, request.most_pending_children);
  LaunchResult result = launch_alone(function, request, children);
  for (auto child = children.next(); child && result.end == End::finished && !was_interrupted();
       child = children.next()) {
    // A long family would leave these pointing at freed allocations that have been forgotten.
    std::erase_if(result.touched, [](const engine::Touch& touch) { return touch.allocation->freed(); });
    add_child(result, launch_alone(*child->function,
                                   {.grid = child->request.grid,
                                    .block = child->request.block,
                                    .dynamic_shared_bytes = child->request.shared_bytes,
                                    .dynamic_shared_limit = child->function->dynamic_shared_limit,
                                    .arguments = child->arguments,
                                    .textures = request.textures,
                                    .printed = request.printed,
                                    .start_ns = request.start_ns + result.duration_ns,
                                    .wants_footprint = request.wants_footprint},
                                   children));
  }
  if (const Context::State& context = Context::get().state();
      context.options.quick && is_past_window(context) && !was_interrupted())
    end_after_window();
  return result;
}

}  // namespace stridescope::runtime
