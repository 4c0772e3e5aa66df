#include "engine/interpret/reductions.hpp"

#include <array>
#include <bit>

#include "engine/interpret/progress.hpp"

namespace stridescope::engine {
namespace {

// Each line of the host's cache has one owner, and rows a power of two apart have different ones.
LaneMask lanes_of_owner(const std::byte* base, const std::int32_t* offsets, unsigned width, unsigned owner,
                        unsigned owners) {
  const auto start = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(base));
  LaneMask lanes = 0;
  for (unsigned first = 0; first < width; first += 8) {
    std::array<std::uint8_t, 8> owned;
    for (unsigned i = 0; i < 8; ++i)
      owned[i] = (((start + offsets[first + i]) >> 7) * 0x9E3779B9U >> 24 & (owners - 1)) == owner ? 1 : 0;
    lanes |= std::bit_cast<std::uint64_t>(owned) * 0x0102040810204080 >> 56 << first;
  }
  return lanes;
}

}  // namespace

void ReductionLog::add(const Reduction& reduction, unsigned width) {
  if (is_immediate_) {
    changed_ |= reduction.apply(reduction);
    return;
  }
  entries_.push_back({reduction.apply, reduction.base, reduction.lanes, static_cast<std::uint32_t>(words_.size()),
                      static_cast<std::uint8_t>(reduction.bytes), static_cast<std::uint8_t>(width)});
  const auto* const values = reinterpret_cast<const std::int32_t*>(reduction.values);
  words_.insert(words_.end(), reduction.offsets, reduction.offsets + width);
  words_.insert(words_.end(), values, values + (reduction.bytes == 8 ? 2 * width : width));
}

bool ReductionLog::apply(unsigned owner, unsigned owners) const {
  bool changed = changed_;
  for (const Entry& entry : entries_) {
    const std::int32_t* const offsets = &words_[entry.start];
    const LaneMask lanes =
        owners == 1 ? entry.lanes : entry.lanes & lanes_of_owner(entry.base, offsets, entry.width, owner, owners);
    if (lanes != 0)
      changed |= entry.apply({entry.apply, entry.base, offsets,
                              reinterpret_cast<const std::byte*>(offsets + entry.width), entry.bytes, lanes});
  }
  return changed;
}

void ReductionLog::clear() {
  changed_ = false;
  entries_.clear();
  words_.clear();
}

void reduce(Executor& x, Space space, const Reduction& reduction) {
  if (space == Space::global && x.sm->reductions != nullptr) return x.sm->reductions->add(reduction, x.width);
  if (reduction.apply(reduction)) note_change(x);
}

}  // namespace stridescope::engine
