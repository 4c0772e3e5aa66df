// Decides which parts of a thread's run are recorded. It runs inside the program, so it uses no library.
//
// Each function has a plain and a recording form, and chooses between them at its check points: its entry, each loop's
// head, and each long copy. A check point charges its work, in accesses, to a counter of its own. So every loop's total
// is known exactly, and each loop starts windows in step with its own work, whatever the clock says.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "memory/cpu/indexing.hpp"

namespace stridescope::cpu {

// In a larger program, some check points share a counter.
inline constexpr std::uint32_t kCounters = 1 << 14;
// Marks the counter of a loop or copy that is charged whole beforehand. Windows may begin and end inside it.
inline constexpr std::uint32_t kDivisible = 1U << 31;

// A check point subtracts its work, and asks the runtime what to do if that leaves its counter below the threshold.
struct Meter {
  static constexpr std::int64_t kAlwaysAsk = INT64_MAX;

  std::atomic<std::int64_t> threshold;
  std::int64_t counters[kCounters];
};

enum class Phase : std::uint8_t {
  exact,     // Recorded, from the start of the run.
  gap,       // Not recorded.
  warming,   // A window's first part, which only fills the caches.
  measured,  // The rest of it.
  // Comes before `warming` where loops are cheap to record. The model takes it only for code that misses so seldom that
  // L1 would not be full in time.
  approach,
};

inline constexpr std::int64_t kWarmingWork = 16 << 10, kMeasuredWork = 32 << 10, kApproachWork = 112 << 10;

// Starts as zeros. A `Sink` hears what the model must know:
//   at(offset)            what follows happens this far into a divisible charge;
//   work(counter, work)   this much was recorded in the phase that now ends;
//   phase(phase, weight)  a window's weight is in proportion to the work that it stands for;
// and `exact_slice()` gives the work that may still be recorded exactly, in parts, or 0.
class WindowSchedule {
 public:
  Meter meter;

  Phase phase() const { return phase_; }
  std::int64_t total_work(std::uint32_t counter) const { return granted_[counter] - meter.counters[counter]; }
  std::int64_t threshold() const { return phase_ == Phase::gap ? 0 : Meter::kAlwaysAsk; }

  void start(auto& sink) {
    left_ = sink.exact_slice();
    enter(left_ > 0 ? Phase::exact : Phase::gap, sink);
  }
  // Ends the exact part's slice early, and gives what was left of it.
  std::int64_t end_slice() { return phase_ == Phase::exact ? std::exchange(left_, 0) : 0; }

  // True if the work simply belongs to the phase that is being recorded.
  bool continues(std::uint32_t counter, std::int64_t work, bool divisible) {
    if (left_ < work) return false;
    note(counter, work, divisible);
    return true;
  }

  // For work that was just charged. True if any of it is to be recorded.
  bool advance(std::uint32_t counter, std::int64_t work, bool divisible, auto& sink) {
    const std::int64_t end = total_work(counter), start = end - work;
    bool recorded = false;
    for (std::int64_t now = start; now < end;) {
      if (left_ > 0) {
        const std::int64_t part = divisible ? std::min(left_, end - now) : work;
        note(counter, part, divisible);
        now += part;
        recorded = true;
        continue;
      }
      if (phase_ == Phase::exact && (left_ = sink.exact_slice()) > 0) continue;
      if (phase_ == Phase::gap) {
        const Trigger trigger = next_trigger(counter, now);
        if (trigger.position >= end) break;
        if (divisible) now = trigger.position;
        weight_ = trigger.weight;
        ++(trigger.weight == kEarlyWeight ? early_windows_ : regular_windows_);
      }
      // Changes before the first recorded part need no place, since nothing comes before them.
      if (divisible && (recorded || now != start)) sink.at(now - start);
      enter(next_phase(), sink);
    }
    if (phase_ == Phase::gap) {
      granted_[counter] = next_trigger(counter, end).position;
      meter.counters[counter] = granted_[counter] - end;
    }
    return recorded;
  }

  // Hands over the work of the phase so far.
  void report_work(auto& sink) {
    for_each_unreported([&](std::uint32_t counter, std::int64_t work) {
      sink.work(counter, work);
      if (phase_ == Phase::measured && work >= kEnoughMeasured && times_measured_[counter] < kOftenMeasured)
        ++times_measured_[counter];
      recorded_[counter] = 0;
    });
    touched_count_ = 0;
  }
  void for_each_unreported(const auto& visit) const {
    for (std::uint32_t i = 0; i < std::min(touched_count_, kCounters); ++i)
      visit(touched_[i] % kCounters, recorded_[touched_[i] % kCounters]);
  }

 private:
  // A counter's work is cut into cells, each with one window at a random place. Cells double in length whenever the
  // work does, so a long run has few more windows than a short one.
  static constexpr unsigned kShortestCellShift = 21, kCellsShift = 6;
  // Loops that run together share their windows. So the cells of one that has often been measured also double with the
  // thread's windows, or a program with many hot loops would have many times as many.
  static constexpr unsigned kOftenMeasured = 16, kWindowsToDouble = 96, kMostDoublings = 24;
  // A loop that no window has measured gets one soon, so that a short phase is not missed.
  static constexpr unsigned kEarlyCellShift = 15;
  static constexpr std::int64_t kEnoughMeasured = 256, kMostEarlyWindows = 48;
  static constexpr std::uint64_t kEarlyWeight = 1;

  struct Trigger {
    std::int64_t position;
    std::uint64_t weight;
  };

  // The first at or after the position. Threads that do the same work get the same windows.
  Trigger next_trigger(std::uint32_t counter, std::int64_t position) const {
    const unsigned doublings = times_measured_[counter] == kOftenMeasured ? regular_windows_ / kWindowsToDouble : 0;
    const unsigned least_shift = kShortestCellShift + std::min(doublings, kMostDoublings);
    Trigger trigger{-1, 0};
    for (std::uint64_t at = position; trigger.position < position;) {
      const unsigned shift = std::max<int>(least_shift, std::bit_width(at >> (kCellsShift + 1)));
      const std::uint64_t cell = at >> shift << shift, random = memory::scramble(cell + counter + 1);
      trigger = {static_cast<std::int64_t>(cell + (random << kShortestCellShift >> 32 << (shift - kShortestCellShift))),
                 std::uint64_t{1} << std::min(shift - kEarlyCellShift, 32U)};
      at = cell + (std::uint64_t{1} << shift);
    }
    const std::int64_t early = ((std::max<std::int64_t>(position, 1) - 1) | ((1 << kEarlyCellShift) - 1)) + 1;
    const bool is_due = times_measured_[counter] == 0 && early_windows_ < kMostEarlyWindows + regular_windows_ / 2 &&
                        early < trigger.position;
    return is_due ? Trigger{early, kEarlyWeight} : trigger;
  }

  void note(std::uint32_t counter, std::int64_t work, bool divisible) {
    if (recorded_[counter] == 0) touched_[touched_count_++ % kCounters] = static_cast<std::uint16_t>(counter);
    recorded_[counter] += work;
    left_ -= work;
    if (divisible) divisible_work_ += work;
  }

  Phase next_phase() const {
    const bool is_cheap = weight_ != kEarlyWeight && divisible_work_ >= kMeasuredWork * 3 / 4;
    if (phase_ == Phase::gap) return is_cheap ? Phase::approach : Phase::warming;
    if (phase_ == Phase::approach) return Phase::warming;
    return phase_ == Phase::warming ? Phase::measured : Phase::gap;
  }

  void enter(Phase phase, auto& sink) {
    report_work(sink);
    phase_ = phase;
    if (phase == Phase::measured) divisible_work_ = 0;
    if (phase == Phase::gap) left_ = 0;
    if (phase == Phase::approach) left_ = kApproachWork;
    if (phase == Phase::warming) left_ = kWarmingWork;
    if (phase == Phase::measured) left_ = kMeasuredWork;
    sink.phase(phase, weight_);
  }

  Phase phase_;
  std::int64_t left_;  // Of the phase, or of the exact part's slice.
  std::uint32_t early_windows_, regular_windows_;
  std::int64_t divisible_work_;  // Of the latest measured phase.
  std::uint64_t weight_;
  std::uint32_t touched_count_;
  std::uint16_t touched_[kCounters];
  std::uint8_t times_measured_[kCounters];
  std::int64_t recorded_[kCounters];
  std::int64_t granted_[kCounters];  // The total work at which the counter reaches 0.
};

}  // namespace stridescope::cpu
