#include "replay/gpu/fusion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/gpu/cost/floor.hpp"
#include "replay/gpu/evaluator.hpp"
#include "replay/gpu/study.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::Limit;
using engine::AccessKind;

constexpr double kNearlyEqual = 1.1;
constexpr double kSmallArray = 16;  // A table or a bias is this many times smaller than the data.
constexpr std::size_t kMostAccesses = 256;

bool nearly_equal(double a, double b) { return a <= kNearlyEqual * b && b <= kNearlyEqual * a; }

double norm_of(const std::array<double, analysis::kLimits>& bounds) {
  double sum = 0;
  for (std::size_t limit = 0; limit < static_cast<std::size_t>(Limit::launch); ++limit)
    sum += std::pow(bounds[limit], 4);
  return std::pow(sum, 0.25);
}

}  // namespace

Fusion::Stage Fusion::stage_of(const MeasuredLaunch& measured) {
  std::shared_ptr<const engine::Kernel>& kernel = kernels_[measured.compiled.schedule];
  if (!kernel) kernel = std::make_shared<const engine::Kernel>(*measured.launch.kernel);
  Stage stage{kernel->symbol, kernel, measured.compiled, analysis::shape_of(measured.launch), measured.counters};
  stage.compiled.kernel = kernel.get();
  stage.duration_ns = measured.price.duration_ns;
  stage.is_elementwise = !cooperates(*measured.launch.kernel);
  double largest = 0;
  for (const AccessCounters& access : measured.counters.accesses) {
    const bool is_global = access.space == engine::Space::global && access.allocation != nullptr;
    stage.allocation_of_access.push_back(is_global ? access.allocation->id : 0);
    if (!is_global) continue;
    const AccessKind kind = access.kind == AccessKind::load ? AccessKind::load : AccessKind::store;
    const auto [use, added] =
        (kind == AccessKind::load ? stage.loads : stage.stores).try_emplace(access.allocation->id);
    if (!added) continue;
    const auto accesses = analysis::accesses_to(measured.counters, access.allocation, kind);
    double moved = 0;
    bool is_dense = true;
    for (const AccessCounters* some : accesses) {
      moved += (*some)[Count::lanes] * some->width;
      is_dense &= some->kind != AccessKind::atomic && (*some)[Count::sectors] <= kNearlyEqual * (*some)[Count::ideal];
    }
    use->second.where = measured.launch.kernel->line_of(access.site);
    use->second.bytes = analysis::distinct_bytes(accesses);
    use->second.once = is_dense && nearly_equal(moved, use->second.bytes);
    largest = std::max(largest, use->second.bytes);
  }
  for (const auto& [id, use] : stage.loads) stage.is_elementwise &= use.once || kSmallArray * use.bytes < largest;
  for (const auto& [id, use] : stage.stores) stage.is_elementwise &= use.once && kSmallArray * use.bytes >= largest;
  return stage;
}

// An elementwise kernel can be done where its neighbour stores or loads each element.
std::optional<std::uint32_t> Fusion::array_between(const Stage& first, const Stage& second) {
  const bool both = first.is_elementwise && second.is_elementwise;
  // One that reads nothing only sets the data up.
  if ((!first.is_elementwise && !second.is_elementwise) || first.loads.empty()) return std::nullopt;
  for (const auto& [id, use] : second.stores) {
    // Other threads of the first kernel may still need what the second overwrites. A kernel that overwrites its
    // own input again is a step of an iteration.
    if (first.loads.contains(id) && (!both || first.symbol == second.symbol)) return std::nullopt;
  }
  std::optional<std::uint32_t> between;
  for (const auto& [id, stored] : first.stores) {
    const auto loaded = second.loads.find(id);
    if (loaded == second.loads.end()) continue;
    if (!stored.once || !loaded->second.once || !nearly_equal(stored.bytes, loaded->second.bytes)) return std::nullopt;
    if (!between || stored.bytes > first.stores.at(*between).bytes) between = id;
  }
  return between;
}

// The guest, which is done within the other kernel, also needs no indices of its own.
analysis::Price Fusion::price_without(const Stage& stage, AccessKind kind, const std::set<std::uint32_t>& ids,
                                      bool is_guest) const {
  Work work(stage.compiled, stage.shape, stage.counters);
  analysis::SiteSet dropped(work.kernel().sites.size());
  for (std::size_t index = 0; index < work.counters.accesses.size(); ++index) {
    AccessCounters& access = work.counters.accesses[index];
    if (access.kind != kind || !ids.contains(stage.allocation_of_access[index])) continue;
    dropped[access.site] = true;
    access.counts = {};
  }
  work.repeat_sites([&](std::uint32_t site) {
    const bool is_index = !work.schedule().sites[site].on_data && !analysis::touches_memory(work.kernel().sites[site]);
    return dropped[site] || (is_guest && is_index) ? 0 : 1;
  });
  return analysis::price(gpu_, work.compiled(), work.shape, work.counters);
}

// The two kernels' demands add up, but their blocks start once and their waits overlap.
double Fusion::fused_ns(const Stage& first, const Stage& second, std::uint32_t between, bool drops_store) const {
  std::set<std::uint32_t> at_hand{between};
  for (const auto& [id, use] : first.loads) {
    if (use.once && first.is_elementwise && second.is_elementwise) at_hand.insert(id);
  }
  analysis::Price larger = price_without(
      first, AccessKind::store, drops_store ? std::set{between} : std::set<std::uint32_t>{}, !second.is_elementwise);
  analysis::Price smaller = price_without(second, AccessKind::load, at_hand, second.is_elementwise);
  if (smaller.duration_ns > larger.duration_ns) std::swap(larger, smaller);
  std::array<double, analysis::kLimits> bounds{};
  for (std::size_t index = 0; index < bounds.size(); ++index) {
    const bool overlaps = static_cast<Limit>(index) == Limit::latency || static_cast<Limit>(index) == Limit::dispatch;
    bounds[index] = overlaps ? std::max(larger.bounds_ns[index], smaller.bounds_ns[index])
                             : larger.bounds_ns[index] + smaller.bounds_ns[index];
  }
  const double fixed = fixed_ns(larger);
  return fixed + (larger.duration_ns - fixed) * norm_of(bounds) / std::max(norm_of(larger.bounds_ns), 1e-9);
}

std::optional<profile::Trial> Fusion::after(const MeasuredLaunch& measured) {
  if (measured.counters.accesses.size() > kMostAccesses) {
    interrupt();
    return std::nullopt;
  }
  const std::optional<Stage> first = std::exchange(previous_, stage_of(measured));
  const Stage& second = *previous_;
  for (const auto& [id, use] : second.loads) readers_[id].insert(second.symbol);
  const std::optional<std::uint32_t> between = first ? array_between(*first, second) : std::nullopt;
  if (!between) return std::nullopt;

  const bool drops_store = second.stores.contains(*between) || readers_[*between].size() == 1;
  const double before = first->duration_ns + second.duration_ns;
  const auto [ratio, is_new] =
      ratios_.try_emplace({first->symbol, second.symbol, first->shape.blocks, second.shape.blocks, drops_store});
  if (is_new) ratio->second = fused_ns(*first, second, *between, drops_store) / before;

  const AccessCounters& load = *std::ranges::find_if(measured.counters.accesses, [&](const AccessCounters& access) {
    return access.kind == AccessKind::load && access.allocation != nullptr && access.allocation->id == *between;
  });
  profile::Change change{.rule = profile::Rule::unfused_kernels,
                         .details = profile::FuseKernels{first->symbol, second.loads.at(*between).bytes, drops_store},
                         .where = measured.launch.kernel->line_of(load.site),
                         .array = measured.names.name(load.site, load.space, load.allocation)};
  change.related = {first->stores.at(*between).where};
  return profile::Trial{
      second.symbol, {std::move(change)}, {profile::Metric::duration_ns, before, before * ratio->second}};
}

}  // namespace stridescope::replay
