#include "runtime/launching/register_use.hpp"

#include <algorithm>

#include "analysis/gpu/registers/kernel_registers.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::size_t kMostValuesKept = 8;

bool registers_matter(const profile::Profile& part) {
  const profile::Kernel& kernel = part.kernels.front();
  const auto gains_warps = [](const profile::Trial& trial) {
    return std::ranges::count(trial.changes, profile::Rule::low_occupancy, &profile::Change::rule) > 0;
  };
  const bool waits = kernel.limit == profile::Limit::latency && kernel.facts.waves > 1;
  return kernel.facts.spill_store_bytes > 0 || (kernel.facts.occupancy_limit == profile::Resource::registers &&
                                                (waits || std::ranges::any_of(part.trials, gains_warps)));
}

}  // namespace

void add_register_use(Function::State& function, profile::Profile& part) {
  if (!function.register_use && function.kernel->where.line != 0 && registers_matter(part)) {
    const ModuleSource& source = function.module->source;
    const std::vector<std::string>& units = function.module->code.units();
    const std::string &ptx = units[function.kernel->sites.front().unit], &symbol = function.kernel->symbol;
    // The machine code holds only what was not spilled.
    const bool is_estimated = source.resources || part.kernels.front().facts.spill_store_bytes > 0;
    profile::RegisterUse& use = function.register_use.emplace(
        is_estimated ? analysis::virtual_registers(ptx, symbol)
                     : analysis::allocated_registers(
                           {ptx, Context::get().gpu().target, source.ptxas_options, symbol, units.size() > 1}));
    // Every launch's record holds it, so it is kept short.
    use.held.resize(std::min(use.held.size(), kMostValuesKept));
    use.lines.clear();
  }
  part.kernels.front().facts.register_use = function.register_use;
}

}  // namespace stridescope::runtime
