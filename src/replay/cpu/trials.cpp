#include "replay/cpu/trials.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "memory/cpu/indexing.hpp"
#include "replay/cpu/layouts.hpp"
#include "replay/cpu/patterns.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using profile::Metric;

constexpr unsigned kOtherPlacements = 4;
// Together these bound the replays to about thirty.
constexpr std::size_t kMostFixes = 8, kMostSearches = 4;
// A smaller parameter works if it forgoes at most this part of the best one's gain.
constexpr double kGainForgone = 0.01;
constexpr double kSmallestGain = 0.02, kCostlyShare = 0.05;
constexpr std::uint64_t kVectorBytes = 16;

bool placement_matters(const device::Cpu& cpu) {
  return cpu.l1().replacement == device::Replacement::random ||
         (cpu.pages.physical_indexing && cpu.pages.size % cpu.l1().way_size() != 0);
}

profile::Range range_of_misses(const CpuRun& run, Replayer& replayer, double uncertainty) {
  const double own = replayer.before().misses;
  if (!placement_matters(run.device)) return {own, own};
  std::vector<double> figures;
  for (unsigned other = 0; other <= kOtherPlacements; ++other) {
    device::Cpu::Pages pages = run.device.pages;
    pages.placement = other == 0 ? device::Placement::contiguous : device::Placement::scattered;
    pages.seed += other;
    figures.push_back(replayer.misses_by_rate({.pages = pages}));
  }
  // The sample has few pages, so its scattered placements differ by chance. Where they all lie to one side of the run's
  // own figure, it is rather that the sample's phases are not typical, and all are moved by as much as is sure.
  const auto [least, most] = std::minmax_element(figures.begin() + 1, figures.end());
  const double sample =
      memory::PagePlacement(run.device).scattered() ? std::clamp(own, *least, *most) : figures.front();
  const double scale = sample > 0 ? own / sample : 1;
  const auto [low, high] = std::ranges::minmax(figures);
  return {std::max(0.0, std::min(own, std::round(scale * low)) - uncertainty),
          std::max(own, std::round(scale * high)) + uncertainty};
}

struct Candidate {
  profile::Change change;
  Variant variant;
  CpuTotals after;
};

class Fixes {
 public:
  Fixes(const CpuRun& run, Replayer& replayer, const profile::Cpu& cpu, const RowStrides& strides)
      : run_(run), replayer_(replayer), cpu_(cpu), before_(replayer.before()), strides_(strides) {}

  std::optional<Candidate> best_for(const Diagnosis& diagnosis) {
    const std::vector<bool> rows = rows_of(diagnosis, run_, cpu_);
    if (!is_sampled(rows)) return std::nullopt;
    std::optional<Candidate> best;
    switch (diagnosis.cause) {
      case CpuCause::conflict: best = spread_over_sets(diagnosis, rows); break;
      case CpuCause::strided: best = reorder(diagnosis, rows); break;
      case CpuCause::tlb: best = priced(profile::HugePages{}, {.huge_pages = huge_pages_under(run_, rows)}); break;
      case CpuCause::false_sharing:
        best = threads_take_turns(diagnosis, cpu_) ? reorder(diagnosis, rows)
                                                   : priced(profile::SeparateThreads{}, {separate_threads(run_, rows)});
        break;
      case CpuCause::capacity:
      case CpuCause::true_sharing: break;
    }
    if (!best) return best;
    best->change.rule = rule_of(diagnosis.cause);
    best->change.where = diagnosis.where();
    best->change.array = diagnosis.line().array;
    best->change.outcome.stall_cycles_saved = before_.stall_cycles - best->after.stall_cycles;
    return best;
  }

  // A count is the plainer figure, and the one that a counter can confirm. Stalls take its place where it would
  // mislead.
  profile::Checked checked(const CpuTotals& after, bool counts_walks) const {
    const profile::Checked count =
        counts_walks ? profile::Checked{Metric::tlb_misses, before_.page_walks, std::round(after.page_walks)}
                     : profile::Checked{Metric::l1d_misses, before_.misses, std::round(after.misses)};
    const double stall_gain = 1 - after.stall_cycles / before_.stall_cycles,
                 count_gain = 1 - count.after / count.before;
    if (stall_gain >= kSmallestGain && count_gain >= std::max(kSmallestGain, stall_gain / 2)) return count;
    return {Metric::stall_cycles, std::round(before_.stall_cycles), std::round(after.stall_cycles)};
  }

  bool gains(const Candidate& candidate) const {
    return candidate.after.stall_cycles < before_.stall_cycles * (1 - kSmallestGain);
  }

 private:
  bool is_sampled(const std::vector<bool>& rows) const {
    return std::ranges::any_of(run_.windows, [&](const Window& window) {
      return std::ranges::any_of(window.accesses, [&](const SampledAccess& access) { return rows[access.row()]; });
    });
  }

  Candidate priced(profile::ChangeDetails details, Variant variant) {
    const CpuTotals after = replayer_.after(variant);
    return {{.details = std::move(details)}, std::move(variant), after};
  }

  // The smallest amount that does about as well as any. Amounts keep the elements, and 16-byte vectors, aligned.
  Candidate search(const Diagnosis& diagnosis, const std::function<Candidate(std::uint64_t)>& changed_by) {
    const profile::CpuLineFacts& facts = diagnosis.line().facts;
    const auto element = static_cast<std::uint64_t>(std::max({facts.array.element_bytes, facts.element_bytes, 1.0}));
    const std::uint64_t line = run_.device.l1().line;
    // In an outer cache, less than a line leaves neighbouring rows in one set, and L1's misses stay as they are.
    if (diagnosis.walk.crowded_level != 0) return changed_by(round_up(line, element));
    std::set<std::uint64_t> amounts;
    for (const std::uint64_t amount : {kVectorBytes, line / 2, line, 2 * line, 3 * line})
      amounts.insert(round_up(amount, element));
    std::vector<Candidate> candidates;
    for (const std::uint64_t amount : amounts) candidates.push_back(changed_by(amount));
    const double least =
        std::ranges::min(candidates, {}, [](const Candidate& c) { return c.after.misses; }).after.misses;
    const double enough = least + kGainForgone * std::max(0.0, before_.misses - least);
    return *std::ranges::find_if(candidates, [&](const Candidate& c) { return c.after.misses <= enough; });
  }

  std::uint64_t row_bytes_of(const Diagnosis& diagnosis, const std::vector<bool>& rows) const {
    const profile::CpuLineFacts& facts = diagnosis.line().facts;
    if (const double declared = facts.array.row_bytes; declared >= run_.device.l1().line) return declared;
    const double stride = std::abs(facts.stride);
    return stride > run_.device.l1().line ? static_cast<std::uint64_t>(stride) : common_jump(run_, rows);
  }

  std::optional<Candidate> spread_over_sets(const Diagnosis& diagnosis, const std::vector<bool>& rows) {
    const std::vector<std::uint16_t> objects = objects_of(run_, rows);
    if (objects.empty() || searches_++ >= kMostSearches) return std::nullopt;
    const std::uint64_t row_bytes = diagnosis.between_arrays ? 0 : row_bytes_of(diagnosis, rows);
    std::optional<Candidate> best;
    if (row_bytes != 0 && row_bytes < run_.objects[objects.front()].bytes) {
      best = search(diagnosis, [&](std::uint64_t padding) {
        return priced(profile::PadRows{1.0 * row_bytes, 1.0 * padding}, {pad_rows(run_, rows, row_bytes, padding)});
      });
    } else if (objects.size() > 1) {
      best = search(diagnosis, [&](std::uint64_t step) {
        return priced(profile::OffsetArrays{1.0 * step}, {offset_objects(run_, rows, step)});
      });
    }
    if (best)
      best->change.outcome.lines_per_set = lines_per_set(run_, rows_beside(diagnosis, run_, cpu_), best->variant.remap);
    return best;
  }

  std::optional<Candidate> reorder(const Diagnosis& diagnosis, std::vector<bool> rows) {
    const bool is_strided = diagnosis.cause == CpuCause::strided;
    const double stride = is_strided ? diagnosis.walk.stride : diagnosis.line().facts.stride;
    // Lines that miss nothing, since they use the rest of what this one fetched, have to move with it.
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const profile::CpuLine& line = cpu_.lines[run_.rows[row].line];
      rows[row] = line.array == diagnosis.line().array && strides_[row].value_or(line.facts.stride) == stride;
    }
    const std::vector<std::uint16_t> objects = objects_of(run_, rows);
    const auto row_bytes = static_cast<std::uint64_t>(std::abs(stride));
    if (diagnosis.walk.column_of_rows && (objects.empty() || row_bytes == 0))
      return priced(profile::OtherOrder{}, {in_order_of_use(run_, rows)});
    if (objects.empty()) return std::nullopt;
    if (run_.objects[objects.front()].bytes >= 2 * row_bytes)
      return priced(profile::OtherOrder{}, {other_order(run_, rows, row_bytes)});
    if (objects.size() == 1) return std::nullopt;
    return priced(profile::OtherOrder{}, {other_order_of_separate_rows(run_, rows)});
  }

  const CpuRun& run_;
  Replayer& replayer_;
  const profile::Cpu& cpu_;
  CpuTotals before_;
  const RowStrides& strides_;
  std::size_t searches_ = 0;
};

std::vector<profile::Trial> try_fixes_for(std::span<const Diagnosis> diagnoses, Fixes& fixes, Replayer& replayer) {
  std::vector<profile::Trial> trials;
  profile::Trial together;
  std::vector<Remap> remaps;
  std::set<std::string> arrays;
  for (const Diagnosis& diagnosis : diagnoses) {
    if (trials.size() == kMostFixes) break;
    std::optional<Candidate> best = fixes.best_for(diagnosis);
    if (!best) continue;
    trials.push_back({"", {best->change}, fixes.checked(best->after, diagnosis.cause == CpuCause::tlb)});
    // An array takes one change of layout. A padding that gains nothing alone may once its neighbours have theirs.
    const bool may_gain =
        fixes.gains(*best) || (diagnosis.cause == CpuCause::conflict && diagnosis.time_share >= kCostlyShare);
    const bool joins = best->variant.remap && may_gain;
    if (!joins || !arrays.insert(best->change.array).second) continue;
    together.changes.push_back(best->change);
    remaps.push_back(std::move(best->variant.remap));
  }
  if (remaps.size() > 1) {
    together.checked = fixes.checked(replayer.after({all_of(std::move(remaps))}), false);
    trials.push_back(std::move(together));
  }
  return trials;
}

}  // namespace

void study_cpu_run(const CpuRun& run, bool try_fixes, profile::Profile& profile) {
  profile::Cpu& cpu = profile.cpu.value();
  Replayer replayer(run);
  const RowStrides strides = strides_of_rows(run);
  add_strides(run, strides, cpu);
  cpu.ranges[Metric::l1d_misses] = range_of_misses(run, replayer, cpu.metrics[Metric::l1d_misses_uncertainty]);

  const std::vector<Diagnosis> diagnoses = diagnose(cpu);
  for (const Diagnosis& diagnosis : diagnoses) {
    if (diagnosis.cause != CpuCause::conflict) continue;
    profile::CpuLine& line = cpu.lines[&diagnosis.line() - cpu.lines.data()];
    line.facts.lines_per_set = lines_per_set(run, rows_beside(diagnosis, run, cpu));
  }
  if (!try_fixes) return;
  Fixes fixes(run, replayer, cpu, strides);
  profile.trials = try_fixes_for(diagnoses, fixes, replayer);
}

}  // namespace stridescope::replay
