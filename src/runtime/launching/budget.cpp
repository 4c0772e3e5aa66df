#include "runtime/launching/budget.hpp"

#include <algorithm>

#include "analysis/gpu/cost/sampling/scaling.hpp"

namespace stridescope::runtime {

// A core observes some 30 M units a second, and computes some 30 times as many.
struct Budget::Limits {
  double small_run;      // Up to here, everything is observed.
  double new_launches;   // Up to here, launches of a new kind are observed generously.
  double largest_first;  // The first of a kind is observed whole up to this size,
  double largest_later;  // and later ones up to this.
  double sample;
  double surveys;
};

namespace {

constexpr Budget::Limits kUsual{64e6, 256e6, 96e6, 32e6, 16e6, 32e6};
constexpr Budget::Limits kQuick{16e6, 64e6, 24e6, 12e6, 8e6, 48e6};
constexpr double kLeastSample = 1e6;
// Of the work that is computed, these shares go to more observations and surveys.
constexpr double kObservedShare = 1.0 / 64, kSurveyedShare = 1.0 / 512;

constexpr double kQuickRun = 1.5e9, kQuickKernel = 1e9;
// A kernel that sets data up is worth computing however long the others have run.
constexpr double kQuickSetUp = 30e6, kQuickRunWithSetUps = 2.5e9;
constexpr std::uint64_t kSetUpLaunches = 4;

constexpr double kWorkOfALaunch = 5000, kWorkOfALine = 2, kWorkOfAMatrixProduct = 30;
constexpr double kMultiplyAddsOfFourProducts = 4 * 16 * 8 * 16;  // One for each warp of a warpgroup.

}  // namespace

double work_of(const engine::Kernel& kernel, const analysis::Counters& counters) {
  double work = kWorkOfALaunch + analysis::instructions_of(kernel, counters.basic_blocks);
  for (const analysis::AccessCounters& access : counters.accesses)
    work += kWorkOfALine * access[analysis::Count::lines];
  for (const engine::Site& site : kernel.sites) {
    if (site.is(engine::SiteKind::matrix_product, engine::SiteKind::warpgroup_product))
      work += kWorkOfAMatrixProduct * std::max(site.multiply_adds / kMultiplyAddsOfFourProducts, 1.0) *
              counters.basic_blocks[site.basic_block].executions;
  }
  return work;
}

Budget::Budget(bool quick) : limits_(quick ? kQuick : kUsual) {}

bool Budget::is_small(double work) const { return observed_ + work <= limits_.small_run; }
double Budget::largest_whole() const { return limits_.largest_first; }
bool Budget::may_survey() const { return surveyed_ <= limits_.surveys + kSurveyedShare * computed_; }

Budget::Plan Budget::plan(const Acquaintance& known, double work, bool repeats) const {
  if (is_small(work)) return {Depth::whole};
  const double room = limits_.new_launches + kObservedShare * computed_ - observed_;
  const bool is_first = known.observations == 0;
  if (work <= 2 * kLeastSample && is_first) return {Depth::whole};
  const bool fits_whole = work <= std::min(room, is_first ? limits_.largest_first : limits_.largest_later);
  const Plan plan =
      fits_whole ? Plan{Depth::whole} : Plan{Depth::sample, std::clamp(room / 4, kLeastSample, limits_.sample)};
  if (is_first) return plan;
  if (room < std::min(work, kLeastSample)) return {};
  // The second is the first to find the caches as the rest will.
  if (known.observations == 1) return plan;
  if (repeats) return {};
  const double cost = fits_whole ? work : plan.sample_work;
  const bool is_due = known.work_since_observed >= std::max(cost / kObservedShare, known.work / 2);
  return known.is_outdated || is_due ? plan : Plan{};
}

double Budget::computable(double kernel_work, std::uint64_t kernel_launches) const {
  const bool may_set_up = kernel_launches < kSetUpLaunches && computed_ < kQuickRunWithSetUps;
  return std::max(std::min(kQuickRun - computed_, kQuickKernel - kernel_work), may_set_up ? kQuickSetUp : 0);
}

}  // namespace stridescope::runtime
