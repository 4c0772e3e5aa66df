// Which lines and sectors one warp-wide access touches. A line is 128 bytes, in four sectors of 32.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::memory {

inline constexpr unsigned kLineBytes = 128, kSectorBytes = 32, kSectorsPerLine = kLineBytes / kSectorBytes;

using SectorMask = std::uint8_t;

constexpr unsigned count_sectors(SectorMask sectors) { return 0x4332322132212110ULL >> (4 * sectors) & 0xf; }

// The sectors that come in with these ones when memory is fetched 32, 64 or 128 bytes at a time.
constexpr SectorMask widen(SectorMask sectors, unsigned fetch_bytes) {
  if (fetch_bytes == kSectorBytes || sectors == 0) return sectors;
  return fetch_bytes == kLineBytes ? 0xf : sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
}

struct LineTouch {
  std::int32_t line = 0;  // Counted from the line of the access's base.
  SectorMask sectors = 0;
  std::uint8_t bytes = 0;  // Distinct ones.
  // For atomics, where lanes on one address take turns: the turns of the line, and those of its sectors added up.
  std::uint8_t passes = 0, sector_passes = 0;
};

struct Footprint {
  unsigned line_count = 0;
  unsigned sectors = 0;
  unsigned ideal_sectors = 0;  // If the lanes' bytes lay side by side, and never more than `sectors`.
  unsigned addresses = 0;      // Distinct ones.
  std::array<LineTouch, 4 * kMaxLanes> touches;

  std::span<const LineTouch> lines() const { return {touches.data(), line_count}; }
};

// Only the base's offset in its line matters. `width` is a power of two up to a sector, and divides the addresses.
void coalesce(const LanePattern& pattern, std::uint64_t base, unsigned width, Footprint& result);

// Fills in the passes of a footprint that `coalesce` made of the same access.
void count_atomic_passes(const LanePattern& pattern, std::uint64_t base, Footprint& footprint);

// Local memory interleaves a warp's threads by word: word w of lane l lies at 4 * (w * warp_width + l). Lines count
// from the first one of the base's word, and only the base's offset in that word matters.
void coalesce_local(const LanePattern& pattern, std::uint64_t base, unsigned width, unsigned warp_width,
                    Footprint& result);

// The cycles that L1 takes to look the lines up. A line's tag bank is the XOR of the digits of its number.
unsigned tag_passes(const Footprint& footprint, unsigned tag_banks);

}  // namespace stridescope::memory
