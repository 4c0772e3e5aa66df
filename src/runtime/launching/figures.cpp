#include "runtime/launching/figures.hpp"

#include <algorithm>
#include <utility>

#include "analysis/gpu/cost/pipeline/overlap.hpp"
#include "runtime/interruption.hpp"
#include "runtime/launching/register_use.hpp"
#include "runtime/observation.hpp"

namespace stridescope::runtime {

std::shared_ptr<const Priced> price_launch(Context::State& context, Function::State& function,
                                           const engine::Launch& launch, const analysis::Counters& counters) {
  const analysis::CompiledKernel& compiled = function.compiled();
  auto priced = std::make_shared<Priced>();
  priced->price = analysis::price(context.gpu, compiled, analysis::shape_of(launch), counters);
  priced->record =
      describe(context.gpu, compiled, launch, counters, priced->price, names_of(context, function, launch));
  priced->record.facts.pipeline =
      pipeline_facts(context.gpu, compiled, analysis::shape_of(launch), counters, priced->price);
  priced->record.name = function.name;
  priced->record.dialect = function.module->source.dialect;
  return priced;
}

profile::Profile report_launch(Context::State& context, Function::State& function, const engine::Launch& launch,
                               const Figures& figures, bool may_replay) {
  profile::Profile part;
  part.faults = figures.faults;
  if (!figures.priced) return part;
  const analysis::CompiledKernel& compiled = function.compiled();
  profile::Kernel& kernel = part.kernels.emplace_back(figures.priced->record);
  kernel.coverage = figures.coverage;
  if (!std::exchange(function.has_shown_code, true)) add_machine_code(compiled, figures.counters, kernel);
  part.launches.push_back({launch.kernel->symbol, launch.grid, launch.block, kernel.metrics});
  // Descriptors and clusters fix the layouts and the shapes that a replay would change.
  const bool is_fixed =
      launch.cluster_size() > 1 || std::ranges::any_of(launch.kernel->sites, [](const engine::Site& site) {
        return site.is(engine::SiteKind::warpgroup_product);
      });
  if (context.options.replay && may_replay && !is_fixed) {
    const analysis::ArrayNames names = names_of(context, function, launch);
    const ModuleSource& source = function.module->source;
    // After Ctrl-C, nobody waits for a compiler.
    const auto units =
        source.resources || was_interrupted() ? std::span<const std::string>() : function.module->code.units();
    part.trials = context.replayer.trials({launch, compiled, figures.counters, figures.priced->price, names, units,
                                           source.ptxas_options, function.module->code.units(),
                                           was_interrupted() ? nullptr : function.source.get()});
  }
  if (!was_interrupted()) add_register_use(function, part);
  return part;
}

}  // namespace stridescope::runtime
