#include "analysis/cpu/ledger.hpp"

#include "support/error.hpp"

namespace stridescope::cpu {

Ledger::Whereabouts Ledger::look_up(std::uint32_t site, std::uint64_t address, std::uint32_t last_row) {
  const Objects::Found found = objects_.find(address);
  // A signal handler may have garbled the record.
  if (site >= sites_.size()) return {found, epoch(), 0};
  const std::uint32_t origin = found.origin, caller = caller_ != 0 && sites_.in_library(site) ? caller_ : 0;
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

void Ledger::finish() {
  for (std::uint32_t site = 0; site < sites_.size(); ++site) settle(site);
  for (std::size_t row = 1; row < std::min(rows_.size(), misses_.size()); ++row) rows_[row].misses = misses_[row];
}

}  // namespace stridescope::cpu
