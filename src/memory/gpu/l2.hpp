// A GPU's L2 and the DRAM traffic that it causes.
//
// L2 is write-back. With two partitions, each address has its home in one; an SM on the other side keeps a copy in its
// own, so data that all SMs read takes twice its size. A store that covers only part of a sector does not fetch the
// rest at once: L2 tracks the written bytes of a limited number of lines, and fetches when it gives up on one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "memory/gpu/recency_table.hpp"
#include "memory/gpu/sectored_cache.hpp"

namespace stridescope::memory {

// How many of a line's sectors a store of `bytes` distinct bytes leaves uncovered, if it is spread evenly or has one
// ragged end.
constexpr unsigned partial_sectors(SectorMask sectors, unsigned bytes) {
  const unsigned count = count_sectors(sectors), room = count * kSectorBytes;
  return bytes >= room ? 0 : std::min(count, (room - bytes + 15) / 16);
}

class GpuL2 {
 public:
  struct Geometry {
    std::uint64_t bytes = 0;
    unsigned partitions = 1;  // 1 or 2.
    unsigned fetch_bytes = kSectorBytes;
    double dirty_share = 1, partial_share = 1;
  };

  enum class Source : std::uint8_t { near, far, dram };

  // What an access caused in DRAM. Sectors are charged as they turn dirty; see `take_written_back`.
  struct Traffic {
    unsigned sectors_read = 0, sectors_dirtied = 0;
    unsigned read_activations = 0, write_activations = 0;
  };

  // Empties it, in constant time but for a table of 16 KiB.
  void reset(const Geometry& geometry);

  // The reader's member is its SM.
  Source read(Reader reader, std::uint32_t line, SectorMask sectors, Traffic& traffic);
  void write(unsigned sm, std::uint32_t line, SectorMask sectors, unsigned bytes, Traffic& traffic);
  Source atomic(Reader reader, std::uint32_t line, SectorMask sectors, Traffic& traffic);
  // Data that a copy engine wrote, and that has reached DRAM by the time a kernel starts.
  void install(std::uint32_t line);

  // The sectors written to DRAM since the last call: evicted ones, and those over the share that may be dirty.
  std::uint64_t take_written_back();

  [[gnu::always_inline]] void prefetch(unsigned sm, std::uint32_t line) const {
    partitions_[side_of(sm)].prefetch(line);
    partitions_[home_of(line)].prefetch(line);
  }

 private:
  struct PartlyWritten {
    SectorMask sectors : 4;
    bool opened_page : 1;
    std::uint8_t bytes;

    // What giving up on it has to fetch: the sectors, and in the high half whether that opens a page.
    std::uint64_t weight() const {
      const unsigned uncovered = partial_sectors(sectors, bytes);
      return uncovered | std::uint64_t{opened_page && uncovered != 0} << 32;
    }
  };

  unsigned side_of(unsigned sm) const { return sm & (geometry_.partitions - 1); }
  unsigned home_of(std::uint32_t line) const { return (line / 32 * 0x85ebca6bU) >> 31 & (geometry_.partitions - 1); }
  bool read_at_home(SectoredLine& entry, Reader reader, std::uint32_t line, SectorMask sectors, Traffic& traffic);
  bool make_dirty(SectoredLine& entry, std::uint32_t line, SectorMask sectors, Traffic& traffic);
  void track_partial(std::uint32_t line, const PartlyWritten& store, Traffic& traffic);
  bool opens_page(std::uint32_t line, bool writing);

  Geometry geometry_;
  std::array<RecencyTable<SectoredLine>, 2> partitions_;
  RecencyTable<PartlyWritten> partly_written_;
  std::array<std::uint32_t, 4096> open_pages_{};
  std::int64_t dirty_ = 0, cleaned_ = 0;  // Sectors.
};

}  // namespace stridescope::memory
