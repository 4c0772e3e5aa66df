// Turns what windows counted into figures for the whole run.
//
// Each check point's total work is known exactly. So a count under it is scaled by a ratio of its own: the work that
// was not recorded exactly, over the work that windows measured. Windows fall into groups in turn, and leaving out one
// group at a time (the jackknife) shows how far the figure depends on where they fell.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/cpu/window_schedule.hpp"

namespace stridescope::cpu {

inline constexpr std::size_t kWindowGroups = 8;
using ByGroup = std::array<double, kWindowGroups>;

// Where a thread is in its run.
struct WindowState {
  Phase phase = Phase::exact;
  std::uint64_t weight = 1;
  std::uint32_t windows = 0;

  std::size_t group() const { return windows % kWindowGroups; }
};

// A count's exact part, and its weighted sum over each group of windows.
struct SampledCount {
  double exact = 0;
  ByGroup weighted{};

  void add(const WindowState& state, double count);
};

// Half the width of the 95% interval of a figure, from its values with each group left out.
double uncertainty_of(const ByGroup& replicates);

class Extrapolation {
 public:
  struct Factors {
    double exact = 1, weighted = 0;
  };

  void add_recorded(std::uint32_t counter, const WindowState& state, std::int64_t work);
  // It may be negative, for work that was charged and never ran.
  void add_total(std::uint32_t counter, std::int64_t work) { counters_[counter % kCounters].total += work; }
  void note_gap() { is_sampled_ = true; }

  bool is_sampled() const { return is_sampled_; }
  double total_work(std::uint32_t counter) const { return counters_[counter % kCounters].total; }
  // Of all the work.
  double recorded_share() const;

  // What a count's two parts are multiplied by.
  Factors factors(std::uint32_t counter) const;
  double estimate(std::uint32_t counter, const SampledCount& count) const;
  ByGroup replicates(std::uint32_t counter, const SampledCount& count) const;
  // The same for hits, which are counted without weights, and in both parts of a window. Where the exact part's are not
  // known apart, all are given as those of windows.
  double estimate_accesses(std::uint32_t counter, double exact, double in_windows, bool known_apart) const;

 private:
  struct Counter {
    double total = 0, in_windows = 0, measured = 0;
    SampledCount recorded;

    double rest() const { return std::max(0.0, total - recorded.exact); }
  };

  std::vector<Counter> counters_{kCounters};
  double all_weighted_ = 0;
  bool is_sampled_ = false;
  mutable double all_rest_ = -1;  // Worked out when first needed.
};

}  // namespace stridescope::cpu
