#include "analysis/cpu/trace_sampler.hpp"

#include <utility>

namespace stridescope::cpu {
namespace {

constexpr std::uint64_t kWindowAccesses = 48 << 10, kDecideEvery = 16 << 10, kDecideAfterGap = 1 << 10;
constexpr std::size_t kMostEven = 16, kMostForRows = 6;
constexpr std::uint64_t kWorkOfMiss = 8;
// A row gets a window while the program is missing this often, once it has this part of all the misses.
constexpr std::uint64_t kAccessesPerMiss = 64, kSmallestPart = 32;

}  // namespace

void TraceSampler::open(std::uint32_t for_row) {
  replay::Window& window = kept_.emplace_back(Kept{{position_}, for_row}).window;
  if (!spare_.empty()) {
    window.accesses = std::move(spare_.back());
    spare_.pop_back();
  }
  window.accesses.clear();
  window.accesses.reserve(kWindowAccesses + memory::Access::kLargestSize);
  recording_ = true;
  next_decision_ = position_ + kWindowAccesses;
}

void TraceSampler::note_gap() {
  if (std::exchange(recording_, false) && kept_.back().window.accesses.size() < kDecideEvery) kept_.pop_back();
  has_gaps_ = may_open_ = true;
  next_decision_ = position_ + kDecideAfterGap;
}

void TraceSampler::thin_out(std::uint64_t work) {
  std::size_t even = 0;
  std::erase_if(kept_, [&](Kept& kept) {
    const bool drop = kept.for_row == 0 && even++ % 2 == 0;
    if (drop) spare_.push_back(std::move(kept.window.accesses));
    return drop;
  });
  period_ = work / (kMostEven / 2);
}

bool TraceSampler::make_room_for(std::uint32_t row, std::uint64_t all_misses) {
  const auto misses_of = [&](std::uint32_t number) { return row_misses_[number]; };
  if (row == 0 || misses_of(row) < all_misses / kSmallestPart) return false;
  Kept* least = nullptr;
  std::size_t taken = 0;
  for (Kept& kept : kept_) {
    if (kept.for_row == 0) continue;
    if (kept.for_row == row) return false;
    if (!least || misses_of(kept.for_row) < misses_of(least->for_row)) least = &kept;
    ++taken;
  }
  if (taken < kMostForRows) return true;
  if (misses_of(row) < 2 * misses_of(least->for_row)) return false;
  spare_.push_back(std::move(least->window.accesses));
  kept_.erase(kept_.begin() + (least - kept_.data()));
  return true;
}

void TraceSampler::decide(const memory::CpuModel& model) {
  const std::uint64_t misses = model.misses(), work = position_ + kWorkOfMiss * misses;
  const std::uint64_t new_misses = misses - std::exchange(last_misses_, misses);
  const bool missing_often = new_misses >= kDecideEvery / kAccessesPerMiss;
  const std::uint32_t row = model.recently_missing_row(memory::scramble(work));
  row_misses_.resize(ledger_.rows().size());
  row_misses_[row] += new_misses;
  recording_ = false;
  next_decision_ = position_ + kDecideEvery;
  if (!std::exchange(may_open_, !has_gaps_)) return;
  if (work >= next_start_) {
    if (std::ranges::count(kept_, 0U, &Kept::for_row) == kMostEven) thin_out(work);
    // An even period could fall in step with one of the program's loops.
    next_start_ = work + period_ * (3 * 64 + memory::scramble(work) % 128) / (4 * 64);
    open(0);
  } else if (missing_often && make_room_for(row, misses)) {
    open(row);
  }
}

std::uint16_t TraceSampler::number_of(const Objects::Found& found) {
  if (!found.bounded) return 0;
  if (const auto known = objects_.find(found.range); known != objects_.end()) return known->second;
  if (objects_.size() == UINT16_MAX) return 0;
  return objects_.emplace(found.range, objects_.size() + 1).first->second;
}

void TraceSampler::record(std::span<const memory::Access> accesses, unsigned core, bool concurrent) {
  if (states_.size() < sites_.size()) states_.resize(sites_.size());
  replay::Window& window = kept_.back().window;
  window.concurrent |= concurrent;
  for (const memory::Access access : accesses) {
    if (access.site() >= states_.size()) continue;
    SiteState& state = states_[access.site()];
    if (!ledger_.still_holds(state.last, access.address)) {
      state.last = ledger_.look_up(access.site(), access.address, state.last.row);
      state.object = number_of(state.last.found);
    }
    window.accesses.push_back({access.address, memory::Access::tag_of(state.last.row, access.size(), access.writes()),
                               static_cast<std::uint16_t>(core), state.object});
  }
}

void TraceSampler::hand_over(replay::CpuRun& run) {
  for (Kept& kept : kept_) run.windows.push_back(std::move(kept.window));
  run.objects.resize(objects_.size() + 1);
  for (const auto& [range, number] : objects_) run.objects[number] = range;
}

}  // namespace stridescope::cpu
