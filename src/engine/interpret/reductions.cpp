#include "engine/interpret/reductions.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/interpret/progress.hpp"

namespace stridescope::engine {

void ReductionLog::add(const Reduction& reduction) {
  if (shares_.size() == 1) {
    shares_[0].changed |= reduction.apply(reduction);
    return;
  }
  if (shares_[0].kinds.empty() || shares_[0].kinds.back().apply != reduction.apply) {
    for (Share& share : shares_) share.kinds.push_back({reduction.apply, reduction.bytes, share.lanes.size()});
  }
  const std::size_t last_owner = shares_.size() - 1;
  for (const unsigned lane : SetBits(reduction.lanes)) {
    std::byte* const place = reduction.base + reduction.offsets[lane];
    // A line of the host's cache has one owner, and rows a power of two apart have different ones.
    const auto line = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(place) >> 7);
    Lane& logged = shares_[line * 0x9E3779B9U >> 24 & last_owner].lanes.emplace_back();
    logged.place = place;
    logged.value = reduction.bytes == 8 ? reinterpret_cast<const std::uint64_t*>(reduction.values)[lane]
                                        : reinterpret_cast<const std::uint32_t*>(reduction.values)[lane];
  }
}

// Takes the lanes as warps, each of which ends before an address that is too far from its first.
template <class Value>
bool ReductionLog::apply_lanes(const Kind& kind, std::span<const Lane> lanes) {
  bool changed = false;
  while (!lanes.empty()) {
    std::array<std::int32_t, memory::kMaxLanes> offsets;
    std::array<Value, memory::kMaxLanes> values;
    unsigned count = 0;
    for (const Lane& lane : lanes.first(std::min(lanes.size(), offsets.size()))) {
      const std::ptrdiff_t offset = lane.place - lanes[0].place;
      if (!std::in_range<std::int32_t>(offset)) break;
      offsets[count] = static_cast<std::int32_t>(offset);
      values[count++] = static_cast<Value>(lane.value);
    }
    changed |= kind.apply({kind.apply, lanes[0].place, offsets.data(),
                           reinterpret_cast<const std::byte*>(values.data()), kind.bytes, low_bits(count)});
    lanes = lanes.subspan(count);
  }
  return changed;
}

bool ReductionLog::apply(unsigned owner) {
  Share& share = shares_[owner];
  bool changed = std::exchange(share.changed, false);
  for (auto kind = share.kinds.begin(); kind != share.kinds.end(); ++kind) {
    const std::size_t end = kind + 1 == share.kinds.end() ? share.lanes.size() : kind[1].first;
    const auto lanes = std::span(share.lanes).first(end).subspan(kind->first);
    changed |= kind->bytes == 8 ? apply_lanes<std::uint64_t>(*kind, lanes) : apply_lanes<std::uint32_t>(*kind, lanes);
  }
  share.kinds.clear();
  share.lanes.clear();
  return changed;
}

std::size_t ReductionLog::lanes() const {
  std::size_t count = 0;
  for (const Share& share : shares_) count += share.lanes.size();
  return count;
}

void reduce(Executor& x, Space space, const Reduction& reduction) {
  if (space == Space::global && x.sm->reductions != nullptr) return x.sm->reductions->add(reduction);
  if (reduction.apply(reduction)) note_change(x);
}

}  // namespace stridescope::engine
