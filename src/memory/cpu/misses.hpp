// What comes out of the CPU model.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "memory/cpu/access.hpp"

namespace stridescope::memory {

enum class Cause : std::uint8_t {
  cold,           // This core's first touch of the line.
  capacity,       // A fully associative LRU cache of the same size would have missed too.
  conflict,       // It would have hit.
  true_sharing,   // Another core's write took the line, and the two use the same bytes.
  false_sharing,  // They use different bytes.
};
inline constexpr unsigned kMissCauses = 5;

// What L1 knows of a miss: an access's tag, with the row in place of the site and the cause in place of the size.
struct MissTag {
  std::uint32_t bits;

  std::uint32_t row() const { return bits >> Access::kSiteShift; }
  bool writes() const { return (bits & Access::kWrite) != 0; }
  // L1 does not tell cold misses from capacity misses.
  Cause cause() const { return static_cast<Cause>(bits & 0xff); }
};

// What became of a miss, as two indices of counters in one byte. It starts as the cause, and each part of the model
// adds its own term.
enum class Outcome : std::uint8_t {};

namespace outcome {

inline constexpr unsigned kSources = 3, kTlbResults = 3, kTlbShift = 5;
inline constexpr unsigned kCacheMiss = kMissCauses, kTlbMiss = 1 << kTlbShift;
inline constexpr unsigned kPrefetched = kSources * kCacheMiss + kTlbResults * kTlbMiss;

constexpr Outcome plus(Outcome outcome, unsigned term) { return Outcome(static_cast<unsigned>(outcome) + term); }
constexpr unsigned cache_index(Outcome outcome) { return static_cast<unsigned>(outcome) % kTlbMiss; }
constexpr unsigned tlb_index(Outcome outcome) { return static_cast<unsigned>(outcome) / kTlbMiss; }

constexpr Cause cause(Outcome outcome) { return static_cast<Cause>(cache_index(outcome) % kCacheMiss); }
// The cache that had the line, from 1 for L2; the number of caches means memory.
constexpr unsigned source(Outcome outcome) { return 1 + cache_index(outcome) / kCacheMiss % kSources; }
constexpr unsigned tlb_misses(Outcome outcome) { return tlb_index(outcome) % kTlbResults; }

}  // namespace outcome

// Misses in order, by columns. The whole list happened so many times in a row.
struct Misses {
  std::span<const std::uint64_t> lines;
  const MissTag* tags;
  const Outcome* outcomes;
  std::uint64_t times;
  std::uint32_t core;
};

using MissObserver = std::function<void(const Misses&)>;

}  // namespace stridescope::memory
