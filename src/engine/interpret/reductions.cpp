#include "engine/interpret/reductions.hpp"

#include <bit>

#include "engine/interpret/progress.hpp"

namespace stridescope::engine {
namespace {

// Compares eight bytes at a time. They are all below 128.
LaneMask lanes_of(unsigned owner, const std::array<std::uint8_t, 32>& owners) {
  constexpr std::uint64_t kOnes = 0x0101010101010101, kToTopByte = 0x0102040810204080;
  LaneMask lanes = 0;
  for (unsigned first = 0; const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, 4>>(owners)) {
    const std::uint64_t equal = ((kOnes << 7) - (eight ^ owner * kOnes)) >> 7 & kOnes;
    lanes |= equal * kToTopByte >> 56 << first;
    first += 8;
  }
  return lanes;
}

}  // namespace

void ReductionLog::add(const Reduction& reduction) {
  if (owners_ == 1) {
    changed_ |= reduction.apply(reduction);
    return;
  }
  const std::size_t words = reduction.bytes == 8 ? 2 : 1;  // Of a value.
  for (unsigned first = 0; first < memory::kMaxLanes; first += kLanes) {
    const auto lanes = static_cast<std::uint32_t>(reduction.lanes >> first);
    if (lanes == 0) continue;
    const std::int32_t* const offsets = reduction.offsets + first;
    Entry entry{{}, reduction.apply, reduction.base, lanes, words_.size()};
    const auto base = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(reduction.base));
    const std::uint32_t last_owner = owners_ - 1;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      // A line of the host's cache has one owner, and rows a power of two apart have different ones.
      const std::uint32_t line = (base + offsets[lane]) >> 7, folded = line ^ line >> 8;
      entry.owners[lane] = static_cast<std::uint8_t>((folded ^ folded >> 3 ^ folded >> 5) & last_owner);
    }
    entries_.push_back(entry);
    const auto* const values = reinterpret_cast<const std::int32_t*>(reduction.values) + first * words;
    words_.insert(words_.end(), offsets, offsets + kLanes);
    words_.insert(words_.end(), values, values + kLanes * words);
  }
}

bool ReductionLog::apply(unsigned owner) const {
  bool changed = changed_;
  for (const Entry& entry : entries_) {
    const LaneMask own = lanes_of(owner, entry.owners) & entry.lanes;
    if (own == 0) continue;
    const std::int32_t* const offsets = &words_[entry.first_word];
    changed |= entry.apply({.base = entry.base,
                            .offsets = offsets,
                            .values = reinterpret_cast<const std::byte*>(offsets + kLanes),
                            .lanes = own});
  }
  return changed;
}

void ReductionLog::clear() {
  changed_ = false;
  entries_.clear();
  words_.clear();
}

void reduce(Executor& x, Space space, const Reduction& reduction) {
  if (space == Space::global && x.sm->reductions != nullptr) return x.sm->reductions->add(reduction);
  if (reduction.apply(reduction)) note_change(x);
}

}  // namespace stridescope::engine
