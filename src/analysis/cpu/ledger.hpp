// Charges each miss to a row: one site's use of one array.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "analysis/cpu/extrapolation.hpp"
#include "analysis/cpu/objects.hpp"
#include "analysis/cpu/sites.hpp"
#include "memory/cpu/attribution.hpp"
#include "memory/cpu/miss_counts.hpp"

namespace stridescope::cpu {

// The few rows that are named most often, in constant space (Metwally's Space-Saving).
class FrequentRows {
 public:
  void add(std::uint32_t row) {
    for (Entry& entry : entries_) {
      if (entry.row == row) return void(++entry.count);
    }
    Entry& least = *std::ranges::min_element(entries_, {}, &Entry::count);
    least = {row, least.count + 1};
  }

  struct Entry {
    std::uint32_t row = 0;
    std::uint64_t count = 0;
  };
  const std::array<Entry, 4>& entries() const { return entries_; }

 private:
  std::array<Entry, 4> entries_;
};

struct SiteCounters {
  std::uint32_t site = 0, caller = 0, origin = 0;
  bool on_stack = false;
  std::uint64_t accesses = 0, bytes = 0;
  memory::MissCounts misses;
  ByGroup miss_replicates{};        // Of a sampled run: the misses, with each group of windows left out.
  std::uint64_t spared_misses = 0;  // Those that it would have had, if its array had ever been written.
  bool reads_zero_pages = false;
  FrequentRows evictors;

  // The latest false sharing. Offsets count from the object, or from the line where its bounds are unknown.
  std::uint32_t partner = 0;
  std::int64_t own_offset = 0, partner_offset = 0;
};

// The calls that a thread is in: its latest into a library's template, and the one in a loop that led to a helper.
struct Callers {
  std::uint32_t of_library = 0, of_helper = 0;

  bool operator==(const Callers&) const = default;
};

class Ledger final : public memory::Attribution {
 public:
  // Where a site pointed last.
  struct Whereabouts {
    Objects::Found found;
    std::uint64_t epoch = 0;
    std::uint32_t row = 0;
  };

  Ledger(const Sites& sites, Objects& objects, std::uint32_t line_bytes)
      : sites_(sites), objects_(objects), line_bytes_(line_bytes), rows_(1) {}

  // Call it also when the objects have changed.
  void set_callers(Callers callers) {
    callers_ = callers;
    set_epoch(epoch());
  }
  // Says how the core's next misses count. The model must be flushed.
  void set_window(unsigned core, const WindowState& state);
  // Keeps the accesses so far apart, when the only thread leaves the exact part of its run.
  void end_exact_part();

  // The model's other thread calls this, and nothing else.
  void add_misses(const memory::Misses& misses);
  // Completes the rows with figures for the whole run, once the model is flushed.
  void finish(const Extrapolation& extrapolation, const device::Cpu& cpu);

  bool still_holds(const Whereabouts& last, std::uint64_t address) const {
    return last.found.range.contains(address) && last.epoch == epoch();
  }
  Whereabouts look_up(std::uint32_t site, std::uint64_t address, std::uint32_t last_row);

  // SiteCounters 0 is no site's.
  const std::vector<SiteCounters>& rows() const { return rows_; }

  void note_conflict(std::uint32_t row, std::uint32_t evictor) override { rows_[row].evictors.add(evictor); }
  void note_false_sharing(std::uint32_t row, std::uint64_t address, std::uint32_t writer,
                          std::uint64_t written) override;

 private:
  // Telling small objects apart in a mixed heap costs a miss of the host's own. A site that has found the same origin
  // so many times in a row is taken to stay with it among small objects, until its next probe.
  static constexpr int kSteadyStreak = 32;

  // Also its own hash function.
  struct RowKey {
    std::uint32_t site, caller, origin, on_stack;

    bool operator==(const RowKey&) const = default;
    std::size_t operator()(const RowKey& key) const {
      return std::uint64_t{key.site} << 40 ^ std::uint64_t{key.caller} << 20 ^ key.origin << 1 ^ key.on_stack;
    }
  };

  std::uint64_t epoch() const {
    return (std::uint64_t{callers_.of_library} << 23 | callers_.of_helper) * 0x9e3779b97f4a7c15 + objects_.generation();
  }
  void settle_sites();
  void limit_cold_misses(const device::Cpu& cpu);
  void spare_zero_pages();
  Found find(std::uint32_t site, std::uint64_t address, std::uint32_t last_row) override;
  void add_accesses(std::uint32_t row, std::uint64_t accesses, std::uint32_t size) override;

  const Sites& sites_;
  Objects& objects_;
  std::uint32_t line_bytes_;
  Callers callers_;
  std::vector<std::uint64_t> exact_accesses_;  // By row, after end_exact_part.
  std::vector<SiteCounters> rows_;
  memory::ZeroedArray<std::uint8_t> streaks_{memory::Access::kSites};
  std::unordered_map<RowKey, std::uint32_t, RowKey> row_numbers_;
  // The other thread's. Misses are by row, and those of windows are weighted.
  alignas(128) std::vector<memory::MissCounts> exact_misses_, sampled_misses_;
  std::vector<ByGroup> grouped_misses_;
  std::vector<WindowState> windows_;  // By core.
};

}  // namespace stridescope::cpu
