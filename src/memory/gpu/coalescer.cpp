#include "memory/gpu/coalescer.hpp"

#include <algorithm>
#include <bit>

#include "memory/gpu/lane_groups.hpp"
#include "support/bits.hpp"

namespace stridescope::memory {
namespace {

constexpr unsigned kWordBytes = 4;
constexpr unsigned kLineShift = std::countr_zero(kLineBytes);

// The lanes' addresses, as a line and a byte in it.
struct Places {
  LaneWords lines, bytes;

  Places(LaneMask lanes, auto address_of) {
    for (unsigned first = 0; first < lanes_to_cover(lanes); first += 32) {
      for (std::size_t lane = 0; lane < 32; ++lane) {
        const std::uint64_t address = address_of(first + lane);
        lines[first + lane] = address >> kLineShift;
        bytes[first + lane] = address % kLineBytes;
      }
    }
  }
};

Places places_of(const LanePattern& pattern, std::uint64_t base) {
  return {pattern.lanes, [&](std::size_t lane) { return base % kLineBytes + pattern.offsets[lane]; }};
}

// Adds the lines of lanes that each have a piece of their own, in order of first touch.
void add_lines(LaneMask lanes, const Places& places, unsigned piece_bytes, Footprint& footprint) {
  LaneWords sector_counts;  // A byte for each sector.
  for (const unsigned lane : SetBits(lanes)) sector_counts[lane] = 1U << places.bytes[lane] / kSectorBytes * 8;
  const LaneGroups by_line = group_lanes(lanes, places.lines, sector_counts);
  unsigned count = footprint.line_count, all_sectors = 0;
  for (const unsigned lane : SetBits(by_line.firsts)) {
    const std::uint32_t counts = by_line.sums[lane], touched = (counts + 0x7f7f7f7f) >> 7 & 0x01010101;
    LineTouch& touch = footprint.touches[count++];
    touch.line = static_cast<std::int32_t>(places.lines[lane]);
    touch.sectors = touched * 0x01020408 >> 24;
    touch.bytes = (counts * 0x01010101 >> 24) * piece_bytes;
    touch.passes = touch.sector_passes = 0;
    all_sectors += touched * 0x01010101 >> 24;
  }
  footprint.line_count = count;
  footprint.sectors += all_sectors;
  footprint.addresses += std::popcount(lanes);
}

void set_ideal(Footprint& footprint, unsigned bytes_asked) {
  footprint.ideal_sectors = std::min<unsigned>(footprint.sectors, divide_up(bytes_asked, kSectorBytes));
}

}  // namespace

void coalesce(const LanePattern& pattern, std::uint64_t base, unsigned width, Footprint& result) {
  result.line_count = result.sectors = result.addresses = 0;
  add_lines(group_by_address(pattern).firsts, places_of(pattern, base), width, result);
  set_ideal(result, std::popcount(pattern.lanes) * width);
}

void count_atomic_passes(const LanePattern& pattern, std::uint64_t base, Footprint& footprint) {
  const std::span lines(footprint.touches.data(), footprint.line_count);
  if (footprint.addresses == static_cast<unsigned>(std::popcount(pattern.lanes))) {
    for (LineTouch& touch : lines) {
      touch.passes = 1;
      touch.sector_passes = count_sectors(touch.sectors);
    }
    return;
  }
  const Places places = places_of(pattern, base);
  const LaneGroups by_address = group_by_address(pattern), by_line = group_lanes(by_address.firsts, places.lines);
  std::array<std::array<std::uint8_t, kSectorsPerLine>, kMaxLanes> passes{};  // By the line's first lane.
  for (const unsigned lane : SetBits(by_address.firsts)) {
    std::uint8_t& most = passes[by_line.leaders[lane]][places.bytes[lane] / kSectorBytes];
    most = std::max<std::uint8_t>(most, by_address.sums[lane]);
  }
  auto touch = lines.begin();
  for (const unsigned lane : SetBits(by_line.firsts)) {
    const auto [a, b, c, d] = passes[lane];
    touch->passes = std::max({a, b, c, d});
    touch++->sector_passes = a + b + c + d;
  }
}

// Aligned accesses of several words never meet in a line at different ones of their words.
void coalesce_local(const LanePattern& pattern, std::uint64_t base, unsigned width, unsigned warp_width,
                    Footprint& result) {
  const unsigned words = std::min<unsigned>(divide_up(width, kWordBytes), result.touches.size() / kMaxLanes);
  result.line_count = result.sectors = result.addresses = 0;
  for (unsigned word = 0; word < words; ++word) {
    const Places places(pattern.lanes, [&](std::size_t lane) {
      const std::int64_t byte = static_cast<std::int64_t>(base % kWordBytes) + pattern.offsets[lane];
      return (((byte >> 2) + word) * warp_width + lane) * kWordBytes + (byte & 3);
    });
    add_lines(pattern.lanes, places, std::min(width, kWordBytes), result);
  }
  set_ideal(result, std::popcount(pattern.lanes) * words * kWordBytes);
}

unsigned tag_passes(const Footprint& footprint, unsigned tag_banks) {
  std::uint64_t lookups = 0;  // Sixteen bits for each bank.
  for (const LineTouch& touch : footprint.lines()) {
    auto digits = static_cast<std::uint32_t>(touch.line);
    for (unsigned shift = 16; shift >= 2; shift /= 2) digits ^= digits >> shift;
    lookups += 1ULL << (digits & (tag_banks - 1)) * 16;
  }
  return std::ranges::max(std::bit_cast<std::array<std::uint16_t, 4>>(lookups));
}

}  // namespace stridescope::memory
