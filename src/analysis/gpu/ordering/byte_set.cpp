#include "analysis/gpu/ordering/byte_set.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace stridescope::analysis {
namespace {

// Which of the 64 bytes from 64 * word on lie in a range that reaches them.
std::uint64_t bits_within(AddressRange range, std::uint64_t word) {
  const std::uint64_t first = word * 64;
  const std::uint64_t from_begin = range.begin > first ? ~0ULL << (range.begin - first) : ~0ULL;
  return range.end - first < 64 ? from_begin & ((1ULL << (range.end - first)) - 1) : from_begin;
}

}  // namespace

void ByteSet::append(AddressRange range) {
  if (range.begin == range.end) return;
  size_ += range.end - range.begin;
  if (!spans_.empty() && spans_.back().mask == kSolid && spans_.back().end == range.begin) {
    spans_.back().end = range.end;
  } else {
    spans_.push_back({range.begin, range.end});
  }
}

std::uint64_t ByteSet::bits(const Span& span, std::uint64_t word) const {
  return span.mask == kSolid ? ~0ULL : masks_[span.mask][word % Mask().size()];
}

std::vector<ByteSet::Span>::const_iterator ByteSet::first_ending_after(std::uint64_t address) const {
  return std::ranges::upper_bound(spans_, address, {}, &Span::end);
}

bool ByteSet::intersects(AddressRange range) const { return first_common(ByteSet(range)).has_value(); }

bool ByteSet::covers(AddressRange range) const {
  for (auto span = first_ending_after(range.begin); range.begin < range.end; ++span) {
    if (span == spans_.end() || span->begin > range.begin) return false;
    const AddressRange part{range.begin, std::min(range.end, span->end)};
    for (std::uint64_t word = part.begin / 64; span->mask != kSolid && word * 64 < part.end; ++word) {
      if ((bits_within(part, word) & ~bits(*span, word)) != 0) return false;
    }
    range.begin = part.end;
  }
  return true;
}

std::optional<std::uint64_t> ByteSet::first_common(const ByteSet& other) const {
  if (empty() || other.empty()) return std::nullopt;
  auto own = first_ending_after(other.hull().begin), theirs = other.first_ending_after(hull().begin);
  while (own != spans_.end() && theirs != other.spans_.end()) {
    const AddressRange both{std::max(own->begin, theirs->begin), std::min(own->end, theirs->end)};
    for (std::uint64_t word = both.begin / 64; both.begin < both.end && word * 64 < both.end; ++word) {
      const std::uint64_t common = bits_within(both, word) & bits(*own, word) & other.bits(*theirs, word);
      if (common != 0) return word * 64 + std::countr_zero(common);
    }
    ++(own->end < theirs->end ? own : theirs);
  }
  return std::nullopt;
}

void ByteSet::Builder::add_long(std::uint64_t address, std::uint64_t bytes) {
  const AddressRange range{address, address + bytes};
  for (std::uint64_t word = address / 64; word * 64 < range.end; ++word) {
    page(word / Mask().size())[word % Mask().size()] |= bits_within(range, word);
  }
}

void ByteSet::Builder::add(const Builder& other) {
  for (const auto& [index, mask] : other.pages_) {
    Mask& own = page(index);
    for (std::size_t word = 0; word < mask.size(); ++word) own[word] |= mask[word];
  }
}

ByteSet ByteSet::Builder::build() const {
  std::vector<std::pair<std::uint64_t, const Mask*>> pages;
  pages.reserve(pages_.size());
  for (const auto& [index, mask] : pages_) pages.emplace_back(index, &mask);
  std::ranges::sort(pages);

  ByteSet set;
  for (const auto& [index, mask] : pages) {
    AddressRange range{~0ULL, 0};
    std::uint64_t count = 0;
    for (std::size_t word = 0; word < mask->size(); ++word) {
      const std::uint64_t marked = (*mask)[word], first = index * kPageBytes + word * 64;
      if (marked == 0) continue;
      range = {std::min(range.begin, first + std::countr_zero(marked)), first + std::bit_width(marked)};
      count += std::popcount(marked);
    }
    if (count == 0) continue;
    if (count == range.end - range.begin) {
      set.append(range);
    } else {
      set.spans_.push_back({range.begin, range.end, static_cast<std::uint32_t>(set.masks_.size())});
      set.masks_.push_back(*mask);
      set.size_ += count;
    }
  }
  return set;
}

}  // namespace stridescope::analysis
