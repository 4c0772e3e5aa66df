#include "analysis/cpu/ledger.hpp"

#include <cmath>
#include <span>
#include <utility>

#include "support/error.hpp"

namespace stridescope::cpu {

Ledger::Whereabouts Ledger::look_up(std::uint32_t site, std::uint64_t address, std::uint32_t last_row) {
  const Objects::Found found = objects_.find(address);
  // A signal handler may have garbled the record.
  if (site >= sites_.size()) return {found, epoch(), 0};
  const std::uint32_t origin = found.origin;
  const std::uint32_t caller = sites_.in_library(site)         ? callers_.of_library
                               : sites_[site].traits.by_caller ? callers_.of_helper
                                                               : 0;
  const bool on_stack = origin == 0 && objects_.is_stack(address);
  const auto is_same = [&](std::uint32_t number) {
    const SiteCounters& row = rows_[number];
    return row.origin == origin && row.caller == caller && row.on_stack == on_stack;
  };
  if (last_row != 0 && is_same(last_row)) return {found, epoch(), last_row};

  const auto [entry, fresh] = row_numbers_.try_emplace({site, caller, origin, on_stack}, rows_.size());
  if (fresh) {
    if (rows_.size() == memory::Access::kSites)
      throw Error("the program has more than {} pairs of access and array", rows_.size());
    rows_.push_back({site, caller, origin, on_stack});
  }
  return {found, epoch(), entry->second};
}

Ledger::Found Ledger::find(std::uint32_t site, std::uint64_t address, std::uint32_t last_row) {
  const Whereabouts whereabouts = look_up(site, address, last_row);
  const Objects::Found& found = whereabouts.found;
  std::uint8_t& streak = streaks_[site];
  streak = whereabouts.row == last_row && found.among_others ? std::min<int>(streak + 1, kSteadyStreak) : 0;
  return {whereabouts.row, streak == kSteadyStreak ? objects_.between_bounded(address) : found.range};
}

void Ledger::add_accesses(std::uint32_t row, std::uint64_t accesses, std::uint32_t size) {
  rows_[row].accesses += accesses;
  rows_[row].bytes += accesses * size;
}

void Ledger::note_false_sharing(std::uint32_t number, std::uint64_t address, std::uint32_t writer,
                                std::uint64_t written) {
  const Objects::Found found = objects_.find(address);
  const std::uint64_t base = found.bounded ? found.range.base : address & -std::uint64_t{line_bytes_};
  SiteCounters& row = rows_[number];
  row.partner = writer;
  row.own_offset = static_cast<std::int64_t>(address - base);
  row.partner_offset = static_cast<std::int64_t>(written - base);
}

void Ledger::set_window(unsigned core, const WindowState& state) {
  if (core >= windows_.size()) windows_.resize(core + 1);
  windows_[core] = state;
}

void Ledger::add_misses(const memory::Misses& misses) {
  const WindowState state = misses.core < windows_.size() ? windows_[misses.core] : WindowState();
  if (state.phase == Phase::exact) add_by_row(misses, exact_misses_);
  if (state.phase != Phase::measured) return;
  memory::Misses weighted = misses;
  weighted.times *= state.weight;
  add_by_row(weighted, sampled_misses_);
  grouped_misses_.resize(sampled_misses_.size());
  for (const memory::MissTag tag : std::span(misses.tags, misses.lines.size()))
    grouped_misses_[tag.row()][state.group()] += static_cast<double>(weighted.times);
}

void Ledger::settle_sites() {
  for (std::size_t row = 1; row < rows_.size(); ++row) settle(rows_[row].site);
}

void Ledger::end_exact_part() {
  if (!exact_accesses_.empty()) return;
  settle_sites();
  for (const SiteCounters& row : rows_) exact_accesses_.push_back(row.accesses);
}

// A line that no window has touched looks cold, though a gap may have used it. An array has only so many first touches,
// so the rest are capacity misses, which the last cache holds as far as it can hold the arrays that windows use.
void Ledger::limit_cold_misses(const device::Cpu& cpu) {
  struct Cold {
    double exact = 0, sampled = 0, excess_share = 0;
    bool in_windows = false;
  };
  std::vector<Cold> origins(objects_.origins());
  for (std::size_t row = 1; row < rows_.size(); ++row) {
    Cold& cold = origins[rows_[row].origin];
    cold.exact += static_cast<double>(exact_misses_[row].of(memory::Cause::cold));
    cold.sampled += static_cast<double>(rows_[row].misses.of(memory::Cause::cold));
    cold.in_windows |= sampled_misses_[row].total() != 0;
  }
  const auto cores = static_cast<double>(std::max<std::size_t>(windows_.size(), 1));
  double working_set = 0;
  for (std::uint32_t origin = 1; origin < origins.size(); ++origin) {
    Cold& cold = origins[origin];
    const double lines = std::ceil(static_cast<double>(objects_.origin(origin).fresh_bytes) / line_bytes_);
    // Threads mostly divide an array among them. What they all read, the exact part has usually seen.
    const double unseen = std::max(0.0, std::min(lines * cores - cold.exact, cores > 1 ? 2 * lines : lines));
    if (cold.sampled > unseen) cold.excess_share = 1 - unseen / cold.sampled;
    if (cold.in_windows) working_set += std::min(lines, cold.exact + cold.sampled);
  }
  const double cached_share = static_cast<double>(cpu.caches.back().lines()) / std::max(working_set, 1.0);
  for (SiteCounters& row : rows_)
    row.misses.recast_cold(origins[row.origin].excess_share, std::min(cached_share, 1.0), cpu);
}

// Caches hold physical lines, and all the pages that were never written are one. A walk that skips most of each line
// keeps its misses: its pages still have to be found one by one, and its fault is in the code, whatever the data.
void Ledger::spare_zero_pages() {
  for (SiteCounters& row : rows_) {
    const Objects::Origin& origin = objects_.origin(row.origin);
    if (origin.zero_page_bytes == 0 || sites_[row.site].stores != 0) continue;
    row.reads_zero_pages = true;
    const bool is_sparse = row.bytes < row.misses.total() * line_bytes_ / 2;
    if (is_sparse && (sites_[row.site].traits.steps || sites_[row.site].traits.column_of_rows)) continue;
    const double kept = std::max(0.0, 1 - origin.zero_page_bytes / static_cast<double>(origin.fresh_bytes));
    const memory::MissCounts all = std::exchange(row.misses, {});
    row.misses.add_scaled(all, kept);
    row.spared_misses = all.total() - std::min(all.total(), row.misses.total());
    for (double& replicate : row.miss_replicates) replicate *= kept;
  }
}

void Ledger::finish(const Extrapolation& extrapolation, const device::Cpu& cpu) {
  settle_sites();
  const bool known_apart = !exact_accesses_.empty();
  exact_accesses_.resize(rows_.size());
  exact_misses_.resize(std::max(exact_misses_.size(), rows_.size()));
  sampled_misses_.resize(exact_misses_.size());
  grouped_misses_.resize(exact_misses_.size());
  for (std::size_t number = 1; number < rows_.size(); ++number) {
    SiteCounters& row = rows_[number];
    const std::uint32_t counter = sites_.counter_of(row.site);
    const Extrapolation::Factors factors = extrapolation.factors(counter);
    row.misses.add_scaled(sampled_misses_[number], factors.weighted);
    row.misses.add_scaled(exact_misses_[number], factors.exact - 1);
    row.miss_replicates = extrapolation.replicates(
        counter, {static_cast<double>(exact_misses_[number].total()), grouped_misses_[number]});
    if (row.accesses == 0 || !extrapolation.is_sampled()) continue;
    const double size = static_cast<double>(row.bytes) / static_cast<double>(row.accesses);
    const double accesses =
        extrapolation.estimate_accesses(counter, static_cast<double>(exact_accesses_[number]),
                                        static_cast<double>(row.accesses - exact_accesses_[number]), known_apart);
    row.accesses = static_cast<std::uint64_t>(std::round(accesses));
    row.bytes = static_cast<std::uint64_t>(std::round(accesses * size));
  }
  if (extrapolation.is_sampled()) limit_cold_misses(cpu);
  for (std::size_t number = 1; number < rows_.size(); ++number)
    rows_[number].misses.add_scaled(exact_misses_[number], 1);
  spare_zero_pages();
}

}  // namespace stridescope::cpu
