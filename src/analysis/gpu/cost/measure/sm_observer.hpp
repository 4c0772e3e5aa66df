// The part of measuring that runs beside the engine on every host thread: counters, L1 and the constant cache.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "analysis/gpu/cost/measure/accumulator.hpp"
#include "analysis/gpu/cost/measure/block_totals.hpp"
#include "analysis/gpu/cost/measure/pattern_costs.hpp"
#include "analysis/gpu/cost/schedule/schedule.hpp"
#include "memory/gpu/sectored_cache.hpp"

namespace stridescope::analysis {

struct alignas(64) SmCaches {
  memory::SectoredCache l1, constant;
  std::uint8_t group = 0;            // Of readers: within one quantum, a block between two barriers.
  std::vector<L2Request> passed_on;  // In this round.
  std::size_t touches = 0;           // Of lines, in this round.
};

// What the threads of one launch share.
struct MeterSetup {
  const device::Gpu* gpu = nullptr;
  const engine::Kernel* kernel = nullptr;
  const Schedule* schedule = nullptr;
  std::span<SmCaches> sms;
  std::uint32_t l1_lines = 0;
  std::uint32_t blocks_per_sm = 0;
  bool is_one_wave = false;                  // Then an SM's blocks start together, and read as one group.
  std::span<Balance::BlockWork> block_work;  // By block, or empty.
};

class alignas(64) SmObserver final : public engine::Observer {
 public:
  explicit SmObserver(const device::Gpu& gpu) : patterns_(gpu) {}

  // The setup must last until the launch ends.
  void start(const MeterSetup& setup);

  // Complete once the launch has ended.
  std::deque<AccessAccumulator>& rows();
  const BlockTotals& blocks() const { return blocks_; }
  std::uint64_t started_blocks() const { return started_blocks_; }

  void begin_quantum(std::uint32_t sm, bool ordered_phase) override;
  void block_started(const engine::BlockInfo& block) override;
  void block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> warp_instructions) override;
  void barrier(const engine::BlockInfo& block, std::uint32_t site, std::uint64_t arrived,
               std::uint64_t waited) override;
  void access(const engine::Access& access) override;

 private:
  enum class Path : std::uint8_t { none, global_load, local_load, store, past_l1, constant };

  // A load that this warp has just made. Walking along its sectors repeats it several times.
  struct RecentLoad {
    std::uint64_t pattern = 0, place = 0, turn = 0, misses = 0;
  };

  // What a site's latest access cost. The next one usually costs the same, and then reads nothing else.
  struct alignas(64) Latest {
    std::uint64_t pattern = 0;
    const engine::Allocation* allocation = nullptr;
    std::uint64_t repeats = 0;  // Not yet in the row.
    std::uint64_t rank = 0;     // The excess, in the place that it has in an example's rank.
    std::uint64_t example_rank = 0, to_physical = 0, digest = 0;
    engine::Space space = engine::Space::generic;
    engine::AccessKind kind = engine::AccessKind::none;
    std::uint8_t significant_bits = 0, alignment = 0;
    std::uint8_t within_sector = 0;  // The bits of an address that make no difference to the sectors.
    Path path = Path::none;
    bool has_one_line = false;

    AccessAccumulator* row = nullptr;
    memory::LineTouch line;
    std::array<std::uint16_t, kPatternCounts> counts{};
    const PatternCost* cost = nullptr;  // It may have been given to another pattern since.
    std::uint64_t cost_key = 0;

    bool fits(const engine::Access& access) const {
      return pattern == access.pattern->id && (access.base & significant_bits) == alignment &&
             allocation == access.allocation && space == access.space && kind == access.kind;
    }
    // A footprint that holds for any base was worked out for a line's first sector.
    unsigned sector_shift(std::uint64_t address) const {
      return significant_bits == 0 ? address % memory::kLineBytes / memory::kSectorBytes : 0;
    }
  };

  // A footprint, placed in memory.
  struct Lines {
    std::span<const memory::LineTouch> touches;
    std::uint32_t first = 0;
    unsigned sector_shift = 0;

    std::uint32_t line(const memory::LineTouch& touch) const { return first + touch.line; }
    memory::SectorMask sectors(const memory::LineTouch& touch) const { return touch.sectors << sector_shift; }
  };

  AccessAccumulator& find_row(const engine::Access& access);
  void renew(Latest& latest, const engine::Access& access);
  void change_row(Latest& latest, const engine::Access& access);
  void unusual_access(Latest& latest, const engine::Access& access);
  void count(Latest& latest, const engine::Access& access);
  void load_one_line(const Latest& latest, std::uint64_t address);
  static void add_to_row(Latest& latest);
  void switch_warp(const engine::WarpInfo& warp);
  static void keep_example(Latest& latest, const engine::Access& access, std::uint64_t rank);
  std::uint32_t first_local_line(const engine::Access& access) const;
  bool repeats_recent_load(const Latest& latest, std::uint64_t address);
  void go_to_caches(Latest& latest, const engine::Access& access, std::uint64_t address);
  void load(AccessAccumulator& row, const Lines& lines);
  void store(AccessAccumulator& row, const Lines& lines);
  bool merges_in_write_buffer(std::uint32_t line, memory::SectorMask sectors, unsigned bytes);
  void pass_on(AccessAccumulator& row, const Lines& lines);
  void load_constant(AccessAccumulator& row, const Lines& lines);

  const MeterSetup* setup_ = nullptr;
  SmCaches* sm_ = nullptr;
  const engine::WarpInfo* warp_ = nullptr;
  const engine::BlockInfo* block_ = nullptr;
  memory::Reader reader_;
  std::uint64_t turn_ = 0, misses_ = 0, warp_rank_ = 0;
  std::size_t buffered_from_ = 0;                 // Requests from here on are this warp's latest stores.
  std::array<std::uint64_t, 4> recent_stores_{};  // Where this warp's latest stores began.
  std::vector<Latest> latest_;                    // By site.
  std::vector<AccessAccumulator*> row_of_site_;
  std::array<RecentLoad, 8> recent_loads_{};
  std::deque<AccessAccumulator> rows_;
  BlockTotals blocks_;
  std::uint64_t started_blocks_ = 0;
  PatternCosts patterns_;
};

}  // namespace stridescope::analysis
