// A GPU cache keeps tags for lines but fills them a sector at a time.
#pragma once

#include <cstdint>

#include "memory/gpu/coalescer.hpp"
#include "memory/gpu/line_table.hpp"

namespace stridescope::memory {

// Who reads. The model runs readers one after another, but those of one group run side by side on the device: where
// one misses, the others find the sector on its way and wait as long, though they cause no traffic.
struct Reader {
  std::uint8_t group = 0, member = 0;
};

struct SectoredLine {
  std::uint8_t valid : 4, dirty : 4;
  // The sectors that the last reader's group brought in, and those of them that it has not waited for itself.
  std::uint8_t arriving : 4, awaited : 4;
  Reader reader;

  // What eviction has to write back.
  std::uint64_t weight() const { return count_sectors(dirty); }
  SectorMask missing(SectorMask sectors) const { return sectors & ~valid; }

  // Whether the reader has to wait for a sector that another one asked for.
  bool waits(Reader now, SectorMask sectors) {
    if (arriving == 0) return false;
    if (now.group != reader.group) {
      arriving = awaited = 0;
      return false;
    }
    if (now.member != reader.member) awaited = arriving;
    reader = now;
    const bool result = (awaited & sectors) != 0;
    awaited &= ~sectors;
    return result;
  }

  // Call `waits` first.
  void fetch(Reader now, SectorMask sectors) {
    valid |= sectors;
    arriving |= sectors;
    reader = now;
  }
};

using SectoredCache = LineTable<SectoredLine>;

}  // namespace stridescope::memory
