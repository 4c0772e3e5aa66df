#include "memory/gpu/l2.hpp"

#include <algorithm>
#include <utility>

namespace stridescope::memory {
namespace {

constexpr unsigned kLinesPerPage = 8;  // Neighbouring lines that DRAM serves from one open page.

}  // namespace

void GpuL2::reset(const Geometry& geometry) {
  geometry_ = geometry;
  const std::uint64_t lines = geometry.bytes / kLineBytes;
  for (unsigned side = 0; side < geometry.partitions; ++side) partitions_[side].reset(lines / geometry.partitions);
  partly_written_.reset(static_cast<std::uint64_t>(static_cast<double>(lines) * geometry.partial_share));
  open_pages_.fill(0);
  dirty_ = cleaned_ = 0;
}

inline bool GpuL2::opens_page(std::uint32_t line, bool writing) {
  const std::uint32_t page = (line / kLinesPerPage + 1) * 2 + (writing ? 1 : 0);
  return std::exchange(open_pages_[(page * 0x9e3779b9U) * open_pages_.size() >> 32], page) != page;
}

[[gnu::always_inline]] inline bool GpuL2::read_at_home(SectoredLine& entry, Reader reader, std::uint32_t line,
                                                       SectorMask sectors, Traffic& traffic) {
  const bool waits = entry.waits(reader, widen(sectors, geometry_.fetch_bytes));
  const SectorMask fetched = entry.missing(widen(entry.missing(sectors), geometry_.fetch_bytes));
  if (fetched == 0) return waits;
  entry.fetch(reader, fetched);
  traffic.sectors_read += count_sectors(fetched);
  traffic.read_activations += opens_page(line, false) ? 1 : 0;
  return true;
}

[[gnu::flatten]] GpuL2::Source GpuL2::read(Reader reader, std::uint32_t line, SectorMask sectors, Traffic& traffic) {
  const unsigned side = side_of(reader.member), home = home_of(line);
  const auto waits_for_dram = [&](SectorMask wanted) {
    return partitions_[home].touch(
        line, [&](SectoredLine& entry) { return read_at_home(entry, reader, line, wanted, traffic); });
  };
  if (side == home) return waits_for_dram(sectors) ? Source::dram : Source::near;
  return partitions_[side].touch(line, [&](SectoredLine& near) {
    const bool waits = near.waits(reader, widen(sectors, geometry_.fetch_bytes));
    const SectorMask copied = widen(near.missing(sectors), geometry_.fetch_bytes);
    if (copied == 0) return waits ? Source::dram : Source::near;
    if (waits_for_dram(near.missing(sectors))) {
      near.fetch(reader, copied);
      return Source::dram;
    }
    near.valid |= copied;
    return Source::far;
  });
}

// Returns whether writing the line back opens a page.
inline bool GpuL2::make_dirty(SectoredLine& entry, std::uint32_t line, SectorMask sectors, Traffic& traffic) {
  const unsigned dirtied = count_sectors(sectors & ~entry.dirty);
  const bool opens = entry.dirty == 0 && opens_page(line, true);
  entry.valid |= sectors;
  entry.dirty |= sectors;
  dirty_ += dirtied;
  traffic.sectors_dirtied += dirtied;
  traffic.write_activations += opens ? 1 : 0;
  return opens;
}

// The store's sectors are those that it begins.
inline void GpuL2::track_partial(std::uint32_t line, const PartlyWritten& store, Traffic& traffic) {
  const auto add = [&](PartlyWritten& entry) {
    entry.sectors |= store.sectors;
    entry.opened_page |= store.opened_page;
    return entry.bytes = std::min<unsigned>(entry.bytes + store.bytes, kLineBytes);
  };
  if (store.sectors == 0) return partly_written_.change_if_held(line, add);
  partly_written_.touch(line, add);
  const std::uint64_t given_up = partly_written_.take_evicted_weight();
  traffic.sectors_read += static_cast<std::uint32_t>(given_up);
  traffic.read_activations += given_up >> 32;
}

[[gnu::flatten]] void GpuL2::write(unsigned sm, std::uint32_t line, SectorMask sectors, unsigned bytes,
                                   Traffic& traffic) {
  const unsigned side = side_of(sm), home = home_of(line);
  if (side != home) partitions_[side].touch(line, [&](SectoredLine& near) { return near.valid |= sectors; });
  const PartlyWritten store = partitions_[home].touch(line, [&](SectoredLine& entry) -> PartlyWritten {
    return {entry.missing(sectors), make_dirty(entry, line, sectors, traffic), static_cast<std::uint8_t>(bytes)};
  });
  if (partial_sectors(sectors, bytes) != 0) track_partial(line, store, traffic);
}

[[gnu::flatten]] GpuL2::Source GpuL2::atomic(Reader reader, std::uint32_t line, SectorMask sectors, Traffic& traffic) {
  const unsigned home = home_of(line);
  return partitions_[home].touch(line, [&](SectoredLine& entry) {
    const bool missed = entry.missing(sectors) != 0 && read_at_home(entry, reader, line, sectors, traffic);
    make_dirty(entry, line, sectors, traffic);
    if (missed) return Source::dram;
    return side_of(reader.member) == home ? Source::near : Source::far;
  });
}

void GpuL2::install(std::uint32_t line) {
  partitions_[home_of(line)].touch(line, [](SectoredLine& entry) { return entry.valid = 0xf; });
}

std::uint64_t GpuL2::take_written_back() {
  const auto evicted =
      static_cast<std::int64_t>(partitions_[0].take_evicted_weight() + partitions_[1].take_evicted_weight());
  dirty_ -= evicted;
  // Cleaning is not traced to lines: `cleaned_` of the sectors marked dirty have in fact been written already.
  const auto allowed =
      static_cast<std::int64_t>(geometry_.dirty_share * static_cast<double>(geometry_.bytes) / kSectorBytes);
  const std::int64_t due = evicted - cleaned_;
  cleaned_ = std::max({dirty_ - allowed, -due, std::int64_t{0}});
  return due + cleaned_;
}

}  // namespace stridescope::memory
