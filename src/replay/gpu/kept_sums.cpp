// Making one access where many went to the same address.
#include <algorithm>
#include <cmath>
#include <map>

#include "replay/gpu/proposals.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::SiteSet;
using engine::AccessKind;
using engine::Space;

constexpr double kFewestRepeats = 3;
// The loads that ptxas keeps under way in a short loop without stores, which it unrolls further.
constexpr double kLoadsUnderWay = 16;

bool can_be_combined(const engine::Site& site) {
  return site.kind == engine::SiteKind::atomic && site.atomic != engine::AtomicOperation::exchange &&
         site.atomic != engine::AtomicOperation::compare_and_swap;
}

bool stays_put(Study& study, const LoopFacts& loop, std::uint32_t index) {
  const engine::Site& site = study.kernel.sites[index];
  const auto inside = [&](std::uint32_t writer) { return loop.holds(study.kernel.sites[writer].basic_block); };
  if (site.reads.empty() || std::ranges::none_of(study.flow.writers(site.reads.front()), inside)) return true;
  return study.survey() != nullptr && study.survey()->step_of(index) == 0;
}

// A loop with no store left in it can have the loads of many trips under way.
void overlap_trips(Work& work, const LoopFacts& loop, const SiteSet& kept, const analysis::Dataflow& flow) {
  const std::vector<double> executions = work.step_executions();
  std::map<std::uint32_t, std::pair<double, double>> loads;  // By run: their executions, and their number.
  for (std::size_t index = 0; index < executions.size(); ++index) {
    const analysis::Step& step = work.steps()[index];
    if (step.unit != analysis::Unit::access || kept[step.site] ||
        !loop.holds(work.kernel().sites[step.site].basic_block))
      continue;
    if (step.stores) return;
    auto& [all, count] = loads[work.schedule().run_of_step[index]];
    all += executions[index];
    ++count;
  }
  if (loads.empty()) return;
  const double under_way =
      std::ranges::max_element(loads, {}, [](const auto& run) { return run.second; })->second.second;
  work.unroll(loop, std::clamp(std::floor(kLoadsUnderWay / under_way), 1.0, std::max(loop.trips / 4, 1.0)));
  work.hoist_loads(loop, flow);
}

}  // namespace

std::optional<Candidate> keep_sums_in_registers(Study& study) {
  SiteSet stores(study.kernel.sites.size()), kept(stores.size());
  std::vector<const LoopFacts*> loops;
  const AccessCounters* costliest = nullptr;
  const auto loop_around = [&](const AccessCounters& access) -> const LoopFacts* {
    const LoopFacts* loop = study.innermost_loop_of(access.site);
    const bool may_move = loop != nullptr && !loop->synchronises && loop->trips * loop->unrolled >= kFewestRepeats &&
                          (access.space == Space::global || access.space == Space::shared);
    return may_move && stays_put(study, *loop, access.site) ? loop : nullptr;
  };
  for (const AccessCounters& access : study.measured.counters.accesses) {
    const engine::Site& site = study.kernel.sites[access.site];
    const bool writes = site.is(engine::SiteKind::store) || (can_be_combined(site) && !site.result_used);
    const LoopFacts* loop = writes ? loop_around(access) : nullptr;
    if (loop == nullptr) continue;
    stores[access.site] = kept[access.site] = true;
    if (std::ranges::count(loops, loop) == 0) loops.push_back(loop);
    if (costliest == nullptr || study.time_of(access.site) > study.time_of(costliest->site)) costliest = &access;
  }
  if (costliest == nullptr) return std::nullopt;
  const LoopFacts& busiest = *study.innermost_loop_of(costliest->site);
  profile::KeepInRegister details{.stores_per_element = busiest.trips * busiest.unrolled,
                                  .is_atomic = costliest->kind == AccessKind::atomic};
  for (const AccessCounters& access : study.measured.counters.accesses) {
    if (access.kind != AccessKind::load || std::ranges::count(loops, study.innermost_loop_of(access.site)) == 0 ||
        loop_around(access) == nullptr)
      continue;
    kept[access.site] = true;
    details.reloads |= access.allocation == costliest->allocation && access.space == costliest->space;
  }

  Edit edit{.change = study.change_on(profile::Rule::repeated_stores, details, stores)};
  edit.change.array =
      std::ranges::find_if(study.arrays, [&](const Array& array) { return array.sites[costliest->site]; })->name;
  edit.regroups_work = true;
  edit.restate = [&study, kept, loops](Work& work) {
    work.repeat_sites([&](std::uint32_t site) {
      const LoopFacts* loop = study.innermost_loop_of(site);
      return kept[site] ? 1 / (loop->trips * loop->unrolled) : 1;
    });
    for (AccessCounters& access : work.counters.accesses) {
      if (!kept[access.site] || access[Count::l2_sectors] == 0) continue;
      scale_l2_traffic(access, std::min(access[Count::sectors] / access[Count::l2_sectors], 1.0));
    }
    for (const LoopFacts* loop : loops) overlap_trips(work, *loop, kept, study.flow);
  };
  Best best(study.evaluator);
  best.consider(std::move(edit));
  return best.get();
}

std::optional<Candidate> combine_atomics(Study& study, const Array& array) {
  const AccessCounters& worst = *array.accesses.front();
  const engine::Site& site = study.kernel.sites[worst.site];
  if (worst.example.shape != memory::LanePattern::Shape::uniform || !can_be_combined(site)) return std::nullopt;
  const bool in_block = array.space == Space::global;
  Edit edit{.change = {.rule = profile::Rule::atomic_contention,
                       .details = profile::CombineAtomics{in_block},
                       .array = array.name}};
  edit.restate = [&array, in_block](Work& work) {
    const std::uint32_t warp_width = work.kernel().warp_width;
    const double warps = work.counters.blocks * std::ceil(1.0 * work.shape.threads / warp_width);
    for (const AccessCounters* measured : array.accesses) {
      if (measured->kind != AccessKind::atomic || measured->example.shape != memory::LanePattern::Shape::uniform)
        continue;
      AccessCounters& access = work.accesses_of(measured->site).front();
      const double before = access[Count::requests], after = in_block ? std::min(work.counters.blocks, before) : before;
      const double fewer_passes = after / std::max(access[Count::atomic_passes], after);
      work.repeat_sites([&](std::uint32_t index) { return index == access.site ? after / before : 1; });
      scale_l2_traffic(access, fewer_passes);
      access[Count::atomic_passes] = access[Count::wavefronts] = access[Count::wavefronts_combined] = after;
      work.add_reduction([&](std::uint32_t index) { return index == measured->site; },
                         in_block ? std::min(warps, before) : before, 1, in_block ? work.shape.threads : warp_width);
    }
  };
  Best best(study.evaluator);
  best.consider(std::move(edit));
  return best.get();
}

}  // namespace stridescope::replay
