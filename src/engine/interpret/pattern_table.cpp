#include "engine/interpret/pattern_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace stridescope::engine {

simd::Pattern& PatternTable::blank() {
  if (!blank_) blank_ = std::make_unique<simd::Pattern>();
  return *blank_;
}

const simd::Pattern& PatternTable::intern(unsigned width) {
  const simd::Pattern& fresh = *blank_;
  const std::size_t place = fresh.hash >> (64 - std::countr_zero(kPlaces));
  const auto hash = static_cast<std::uint32_t>(fresh.hash >> 16);
  const bool was_seen = std::exchange(seen_[place], hash) == hash;
  std::unique_ptr<simd::Pattern>& entry = was_seen ? kept_[place] : newcomers_[ids_ % kNewcomers];
  const bool known = was_seen && entry && entry->lanes == fresh.lanes &&
                     std::equal(fresh.offsets.begin(), fresh.offsets.begin() + width, entry->offsets.begin());
  if (!known) {
    blank_->id = ++ids_;
    std::swap(entry, blank_);
  }
  // A cache may still point at the blank one, and must not take it for a match.
  if (blank_) blank_->lanes = blank_->id = 0;
  return *entry;
}

}  // namespace stridescope::engine
