#include "analysis/cpu/extrapolation.hpp"

#include <cmath>
#include <numeric>

namespace stridescope::cpu {
namespace {

// With less than this measured, the exact part is the better guide.
constexpr double kLeastMeasuredWork = 256;

double sum_of(const ByGroup& values) { return std::reduce(values.begin(), values.end()); }

}  // namespace

void SampledCount::add(const WindowState& state, double count) {
  if (state.phase == Phase::exact) exact += count;
  if (state.phase == Phase::measured) weighted[state.group()] += count * static_cast<double>(state.weight);
}

double uncertainty_of(const ByGroup& replicates) {
  constexpr double kStudentsT = 2.365, kGroups = kWindowGroups;  // For 95%, with seven degrees of freedom.
  const double mean = sum_of(replicates) / kGroups;
  double squares = 0;
  for (const double value : replicates) squares += (value - mean) * (value - mean);
  return kStudentsT * std::sqrt(squares * (kGroups - 1) / kGroups);
}

void Extrapolation::add_recorded(std::uint32_t counter, const WindowState& state, std::int64_t work) {
  if (state.phase == Phase::gap) return;
  Counter& own = counters_[counter % kCounters];
  const auto amount = static_cast<double>(work);
  own.recorded.add(state, amount);
  if (state.phase != Phase::exact) own.in_windows += amount;
  if (state.phase != Phase::measured) return;
  own.measured += amount;
  all_weighted_ += amount * static_cast<double>(state.weight);
}

double Extrapolation::recorded_share() const {
  double recorded = 0, total = 0;
  for (const Counter& counter : counters_) {
    recorded += counter.recorded.exact + counter.in_windows;
    total += counter.total;
  }
  return is_sampled_ && total > recorded ? recorded / total : 1;
}

Extrapolation::Factors Extrapolation::factors(std::uint32_t counter) const {
  if (!is_sampled_) return {};
  const Counter& own = counters_[counter % kCounters];
  if (own.measured > 0 && own.measured >= std::min(kLeastMeasuredWork, own.recorded.exact))
    return {1, own.rest() / sum_of(own.recorded.weighted)};
  if (own.recorded.exact > 0) return {1 + own.rest() / own.recorded.exact, 0};
  // A window met the end of a long turn, and no start of one.
  if (all_rest_ < 0) {
    all_rest_ = 0;
    for (const Counter& each : counters_) all_rest_ += each.rest();
  }
  return {1, all_weighted_ > 0 ? all_rest_ / all_weighted_ : 0};
}

double Extrapolation::estimate(std::uint32_t counter, const SampledCount& count) const {
  const Factors by = factors(counter);
  return count.exact * by.exact + sum_of(count.weighted) * by.weighted;
}

ByGroup Extrapolation::replicates(std::uint32_t counter, const SampledCount& count) const {
  const Factors by = factors(counter);
  const ByGroup& work = counters_[counter % kCounters].recorded.weighted;
  const double all_work = sum_of(work), all = sum_of(count.weighted);
  ByGroup values;
  for (std::size_t group = 0; group < kWindowGroups; ++group) {
    const double other_work = all_work - work[group];
    values[group] = count.exact * by.exact +
                    (all - count.weighted[group]) * by.weighted * (other_work > 0 ? all_work / other_work : 1);
  }
  return values;
}

double Extrapolation::estimate_accesses(std::uint32_t counter, double exact, double in_windows,
                                        bool known_apart) const {
  const Counter& own = counters_[counter % kCounters];
  const double recorded = own.recorded.exact + own.in_windows;
  if (!is_sampled_ || recorded == 0) return exact + in_windows;
  if (known_apart && own.in_windows >= kLeastMeasuredWork) return exact + in_windows * own.rest() / own.in_windows;
  return (exact + in_windows) * std::max(1.0, own.total / recorded);
}

}  // namespace stridescope::cpu
