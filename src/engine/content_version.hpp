#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace stridescope::engine {

// Names what an allocation holds: with equal versions it has equal bytes, and the same ones are defined. A version is a
// 128-bit hash, either of the bytes themselves or of how they came about. The first of all names fresh, zero memory.
struct ContentVersion {
  std::uint64_t low = 0, high = 0;

  // One that nothing else has.
  static ContentVersion unique();

  // The version that follows from this one and some further cause.
  ContentVersion with_bytes(std::span<const std::byte> bytes) const;
  template <class... Values>
  ContentVersion with(const Values&... values) const {
    static_assert((std::has_unique_object_representations_v<Values> && ...));
    ContentVersion next = *this;
    ((next = next.with_bytes(std::as_bytes(std::span(&values, 1)))), ...);
    return next;
  }

  // A digest of the bytes has its lowest bit set, and no other version has.
  bool is_digest() const { return (low & 1) != 0; }
  ContentVersion as_digest() const { return {low | 1, high}; }

  auto operator<=>(const ContentVersion&) const = default;
};

}  // namespace stridescope::engine
