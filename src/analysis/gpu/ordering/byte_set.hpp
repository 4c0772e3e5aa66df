// A set of addresses that is exact to the byte, and small both for long ranges and for interleaved elements.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

namespace stridescope::analysis {

struct AddressRange {
  std::uint64_t begin = 0, end = 0;

  bool operator==(const AddressRange&) const = default;
};

class ByteSet {
 public:
  class Builder;

  ByteSet() = default;
  explicit ByteSet(AddressRange range) { append(range); }

  // The range must lie after all that the set holds.
  void append(AddressRange range);

  bool empty() const { return spans_.empty(); }
  std::uint64_t size() const { return size_; }
  // From the first byte to the last. The set must not be empty.
  AddressRange hull() const { return {spans_.front().begin, spans_.back().end}; }
  bool intersects(AddressRange range) const;
  bool covers(AddressRange range) const;
  // The lowest address that both hold.
  std::optional<std::uint64_t> first_common(const ByteSet& other) const;
  // Calls visit(AddressRange) in rising order, for ranges that hold the set and have no gap of a page.
  void for_each_stretch(auto visit) const {
    for (const Span& span : spans_) visit(AddressRange{span.begin, span.end});
  }

  bool operator==(const ByteSet&) const = default;

 private:
  static constexpr std::uint64_t kPageBytes = 4096;
  static constexpr std::uint32_t kSolid = ~0U;
  using Mask = std::array<std::uint64_t, kPageBytes / 64>;

  // All its bytes, or those of one page that a mask marks.
  struct Span {
    std::uint64_t begin = 0, end = 0;
    std::uint32_t mask = kSolid;

    bool operator==(const Span&) const = default;
  };

  std::uint64_t bits(const Span& span, std::uint64_t word) const;
  std::vector<Span>::const_iterator first_ending_after(std::uint64_t address) const;

  std::vector<Span> spans_;
  std::vector<Mask> masks_;
  std::uint64_t size_ = 0;
};

// Takes bytes in any order.
class ByteSet::Builder {
 public:
  void add(std::uint64_t address, std::uint64_t bytes) {
    const std::uint64_t shift = address % 64;
    if (shift + bytes >= 64) return add_long(address, bytes);
    page(address / kPageBytes)[address % kPageBytes / 64] |= ((1ULL << bytes) - 1) << shift;
  }
  void add(const Builder& other);
  ByteSet build() const;

 private:
  void add_long(std::uint64_t address, std::uint64_t bytes);
  Mask& page(std::uint64_t index) {
    Recent& recent = recent_[index % recent_.size()];
    if (recent.index != index) recent = {index, &pages_[index]};
    return *recent.mask;
  }

  struct Recent {
    std::uint64_t index = ~0ULL;
    Mask* mask = nullptr;
  };

  std::array<Recent, 61> recent_;  // A prime number, since rows are often a power of two apart.
  std::unordered_map<std::uint64_t, Mask> pages_;
};

}  // namespace stridescope::analysis
