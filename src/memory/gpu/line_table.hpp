// The tags of an SM's cache: sets of 16 ways with least-recently-used replacement, and a payload for each line.
//
// GPUs hash their set indices, so power-of-two strides do not conflict. Fibonacci hashing does likewise, and spreads a
// contiguous range evenly. A look-up compares one-byte digests of eight tags at a time in a plain 64-bit word.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace stridescope::memory {

template <class Payload>
class LineTable {
  static_assert(std::is_trivially_copyable_v<Payload>);

 public:
  static constexpr unsigned kWays = 16;

  // Empties the table in constant time, and makes it hold about `lines` lines.
  void reset(std::uint64_t lines) {
    set_count_ = std::max<std::uint64_t>(lines / kWays, 1);
    ++generation_;
    if (sets_.size() < set_count_) sets_.resize(set_count_);
  }

  // Makes the line the most recently used. An absent one starts with an empty payload, in place of the least recently
  // used.
  [[gnu::always_inline]] Payload& touch(std::uint32_t line) {
    Set& set = set_of(line);
    unsigned way = set.way_of(line);
    if (way != kWays) {
      set.move_to_front(way);
      return set.ways[way].payload;
    }
    set.order = std::rotl(set.order, 4);
    way = set.order & 0xf;
    std::uint64_t& digests = set.digests[way % 2];
    const unsigned shift = way / 2 * 8;
    digests = (digests & ~(0xffULL << shift)) | digest_of(line) << shift;
    set.ways[way].line = line;
    return set.ways[way].payload = {};
  }

  // Brings the whole table into the host's cache, which is far quicker than missing on its sets one at a time.
  void warm() const {
    // Real loads, since the host drops prefetches that come so thick.
    const auto* const bytes = reinterpret_cast<const volatile char*>(sets_.data());
    for (std::size_t at = 0; at < set_count_ * sizeof(Set); at += 64) static_cast<void>(+bytes[at]);
  }

 private:
  static constexpr std::uint64_t kEachByte = 0x0101010101010101, kEachNibble = 0x1111111111111111;

  // Never 0, which marks a free way.
  static std::uint64_t digest_of(std::uint32_t line) { return (line * 0x85ebca6bU) >> 25 | 0x80; }

  struct Way {
    std::uint32_t line;
    Payload payload;
  };

  struct Set {
    std::uint64_t generation;
    std::uint64_t order;                   // Way numbers, a nibble each, with the most recently used lowest.
    std::array<std::uint64_t, 2> digests;  // Of the even ways, and of the odd ones.
    std::array<Way, kWays> ways;

    unsigned way_of(std::uint32_t line) const {
      // Marks every equal byte, and now and then one that differs in its last bit, which is a way with another tag.
      const auto equal_bytes = [&](std::uint64_t eight) {
        const std::uint64_t difference = eight ^ digest_of(line) * kEachByte;
        return (difference - kEachByte) & ~difference & kEachByte << 7;
      };
      for (std::uint64_t equal = equal_bytes(digests[0]) >> 4 | equal_bytes(digests[1]); equal; equal &= equal - 1) {
        const unsigned way = std::countr_zero(equal) / 4;
        if (ways[way].line == line) return way;
      }
      return kWays;
    }

    void move_to_front(unsigned way) {
      const std::uint64_t difference = order ^ way * kEachNibble;
      const std::uint64_t equal = (difference - kEachNibble) & ~difference & kEachNibble << 3;
      const std::uint64_t newer = equal ^ (equal - 1);  // Up to the way's own nibble.
      order = (order & ~newer) | (order << 4 & newer) | way;
    }
  };

  Set& set_of(std::uint32_t line) {
    Set& set = sets_[(line * 0x9e3779b9U) * set_count_ >> 32];
    if (set.generation != generation_) [[unlikely]] {
      set.generation = generation_;
      set.order = 0x0123456789abcdef;
      set.digests = {};
    }
    return set;
  }

  std::vector<Set> sets_;
  std::uint64_t set_count_ = 0, generation_ = 0;
};

}  // namespace stridescope::memory
