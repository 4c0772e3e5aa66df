// Keeps a bounded number of windows of the accesses, for replays. Most are spread evenly over the run's work, in which
// a miss counts for more than a hit. A few more go to whichever rows miss most, so that a short, costly phase has one.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/cpu/ledger.hpp"
#include "analysis/cpu/sample.hpp"
#include "memory/cpu/cpu_model.hpp"

namespace stridescope::cpu {

class TraceSampler {
 public:
  TraceSampler(const Sites& sites, Ledger& ledger) : sites_(sites), ledger_(ledger) { open(0); }

  // How many accesses may run before `advance` is due. Decisions depend only on the trace, so runs repeat exactly.
  std::uint64_t until_decision() const { return next_decision_ - position_; }
  void advance(std::uint64_t accesses, const memory::CpuModel& model) {
    position_ += accesses;
    if (position_ >= next_decision_) decide(model);
  }

  // Accesses that follow are not the next after those before, so only a window that starts soon has room.
  void note_gap();

  bool recording() const { return recording_; }
  void record(std::span<const memory::Access> accesses, unsigned core, bool concurrent);

  std::uint64_t position() const { return position_; }
  void hand_over(replay::CpuRun& run);

 private:
  struct Kept {
    replay::Window window;
    std::uint32_t for_row = 0;  // 0 for one of the evenly spread.
  };
  struct SiteState {
    Ledger::Whereabouts last;
    std::uint16_t object = 0;
  };

  void decide(const memory::CpuModel& model);
  void open(std::uint32_t for_row);
  void thin_out(std::uint64_t work);
  bool make_room_for(std::uint32_t row, std::uint64_t all_misses);
  std::uint16_t number_of(const Objects::Found& found);

  const Sites& sites_;
  Ledger& ledger_;
  std::vector<Kept> kept_;
  std::vector<std::vector<replay::SampledAccess>> spare_;
  std::vector<SiteState> states_;
  std::vector<std::uint64_t> row_misses_;  // Estimated, from one miss at each decision.
  std::map<memory::AddressRange, std::uint16_t> objects_;
  bool recording_ = false, has_gaps_ = false, may_open_ = true;
  std::uint64_t position_ = 0, next_decision_ = 0;
  std::uint64_t period_ = 0, next_start_ = 0, last_misses_ = 0;
};

}  // namespace stridescope::cpu
