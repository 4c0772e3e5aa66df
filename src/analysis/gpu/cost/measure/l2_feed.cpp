#include "analysis/gpu/cost/measure/l2_feed.hpp"

#include <algorithm>
#include <cmath>

#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using memory::GpuL2;

constexpr std::size_t kTurnRequests = 64, kPrefetchDistance = 8;
constexpr std::uint64_t kSectorBuckets = 1024;

// Two neighbouring lines share a slice, and so do those 512 bytes further on.
std::uint64_t slice_of(std::uint32_t line, std::uint64_t slices) {
  const std::uint32_t unit = line / 8 * 2 + line / 2 % 2;
  return (unit * 0x9e3779b9U) * slices >> 32;
}

void count_atomic(const device::Gpu& gpu, const L2Request& request, AccessAccumulator& row) {
  if (row.atomic_passes.empty()) row.atomic_passes.resize(gpu.l2.slices + kSectorBuckets);
  row.atomic_passes[slice_of(request.line, gpu.l2.slices)] += request.sector_passes;
  const unsigned sectors = memory::count_sectors(request.sectors);
  const unsigned passes = request.sector_passes == sectors ? 1 : divide_up(request.sector_passes, sectors);
  for (const unsigned sector : SetBits(request.sectors)) {
    const std::uint64_t bucket =
        ((request.line * memory::kSectorsPerLine + sector) * 0x9e3779b9U) * kSectorBuckets >> 32;
    row.atomic_passes[gpu.l2.slices + bucket] += passes;
  }
  row.in_l2[Count::l2_requests] += request.passes;
  row.in_l2[Count::l2_sectors] += request.sector_passes;
  row.in_l2[Count::partial_sectors] +=
      request.sector_passes - sectors + memory::partial_sectors(request.sectors, request.bytes);
}

GpuL2::Source serve(const device::Gpu& gpu, const L2Request& request, memory::Reader reader, GpuL2& l2,
                    SeenSectors* seen) {
  AccessAccumulator& row = *request.row;
  row.lowest_line = std::min(row.lowest_line, request.line);
  row.highest_line = std::max(row.highest_line, request.line);
  GpuL2::Traffic traffic;
  GpuL2::Source source = GpuL2::Source::near;
  if (row.kind == AccessKind::atomic) {
    source = l2.atomic(reader, request.line, request.sectors, traffic);
    count_atomic(gpu, request, row);
  } else {
    ++row.in_l2[Count::l2_requests];
    row.in_l2[Count::l2_sectors] += memory::count_sectors(request.sectors);
    if (row.kind == AccessKind::load) {
      source = l2.read(reader, request.line, request.sectors, traffic);
    } else {
      l2.write(reader.member, request.line, request.sectors, request.bytes, traffic);
      row.in_l2[Count::partial_sectors] += memory::partial_sectors(request.sectors, request.bytes);
    }
  }
  row.in_l2[Count::dram_read_bytes] += std::uint64_t{traffic.sectors_read} * memory::kSectorBytes;
  row.in_l2[Count::dram_activations] += traffic.read_activations;
  if (seen != nullptr && row.kind == AccessKind::store && traffic.sectors_dirtied != 0) {
    row.first_sectors += seen->add(request.line, request.sectors, true);
  } else if (seen != nullptr && row.kind != AccessKind::store && traffic.sectors_read != 0) {
    row.first_sectors += seen->add(request.line, memory::widen(request.sectors, gpu.dram.fetch_bytes), false);
  }
  row.sectors_dirtied += traffic.sectors_dirtied;
  row.write_activations += traffic.write_activations;
  return source;
}

void prefetch_turn(const L2Queue& queue) {
  for (std::size_t i = queue.served; i < std::min(queue.served + kTurnRequests, queue.requests.size()); i += 4) {
    __builtin_prefetch(&queue.requests[i]);
    asm volatile("");  // GCC drops a loop that only prefetches.
  }
}

// Serves whole warp-wide accesses from `next` on, and returns where it stopped.
std::size_t take_turn(const device::Gpu& gpu, std::span<const L2Request> requests, std::size_t next,
                      memory::Reader reader, GpuL2& l2, SeenSectors* seen) {
  for (const L2Request& request : requests.subspan(next, std::min(kPrefetchDistance, requests.size() - next))) {
    l2.prefetch(reader.member, request.line);
  }
  GpuL2::Source slowest = GpuL2::Source::near;
  for (const std::size_t enough = next + kTurnRequests; next < requests.size();) {
    if (next + kPrefetchDistance < requests.size()) l2.prefetch(reader.member, requests[next + kPrefetchDistance].line);
    const L2Request& request = requests[next++];
    AccessAccumulator& row = *request.row;
    slowest = std::max(slowest, serve(gpu, request, reader, l2, seen));
    if (request.ends_request) {
      ++row.in_l2[Count::missed_requests];
      row.in_l2[Count::far_requests] += slowest == GpuL2::Source::far ? 1 : 0;
      row.in_l2[Count::dram_requests] += slowest == GpuL2::Source::dram ? 1 : 0;
      slowest = GpuL2::Source::near;
    }
    if (next >= enough && (request.ends_request || row.kind == AccessKind::store)) break;
  }
  return next;
}

}  // namespace

unsigned SeenSectors::add(std::uint32_t line, memory::SectorMask sectors, bool written) {
  std::uint8_t& seen = pages_[line / kPageLines][line % kPageLines];
  const unsigned shift = written ? memory::kSectorsPerLine : 0, fresh = sectors & ~(seen >> shift);
  seen |= sectors << shift;
  return memory::count_sectors(fresh);
}

void feed_l2(const device::Gpu& gpu, std::span<L2Queue> queues, std::uint8_t round, GpuL2& l2, SeenSectors* seen) {
  for (bool more = true; more;) {
    more = false;
    for (L2Queue& queue : queues) {
      if (queue.requests.empty()) continue;
      if (&queue != &queues.back()) prefetch_turn((&queue)[1]);
      queue.served = take_turn(gpu, queue.requests, queue.served, {round, queue.sm}, l2, seen);
      if (queue.served < queue.requests.size()) {
        more = true;
      } else {
        queue.requests.clear();
        queue.served = 0;
      }
    }
  }
}

void settle_l2(const device::Gpu& gpu, std::span<AccessAccumulator* const> rows, GpuL2& l2, bool is_sample,
               Counters& counters, std::span<const std::size_t> access_of_row) {
  std::vector<std::uint64_t> passes, dirtied(counters.accesses.size()), activations(counters.accesses.size());
  std::uint64_t all_dirtied = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const AccessAccumulator& row = *rows[i];
    dirtied[access_of_row[i]] += row.sectors_dirtied;
    activations[access_of_row[i]] += row.write_activations;
    all_dirtied += row.sectors_dirtied;
    passes.resize(std::max(passes.size(), row.atomic_passes.size()));
    for (std::size_t place = 0; place < row.atomic_passes.size(); ++place) passes[place] += row.atomic_passes[place];
  }

  // Write-backs fall to the stores that displaced them, up to as much as those made dirty.
  const double written = static_cast<double>(l2.take_written_back()) / static_cast<double>(std::max(all_dirtied, 1UL));
  for (std::size_t i = 0; i < counters.accesses.size(); ++i) {
    const double share = is_sample && counters.accesses[i].allocation != nullptr ? 1 : std::min(written, 1.0);
    counters.accesses[i][Count::dram_write_bytes] = share * static_cast<double>(dirtied[i]) * memory::kSectorBytes;
    counters.accesses[i][Count::dram_activations] += share * static_cast<double>(activations[i]);
  }

  if (passes.empty()) return;
  const auto first_sector = passes.begin() + gpu.l2.slices;
  const auto slice = std::max_element(passes.begin(), first_sector) - passes.begin();
  const auto sector = std::max_element(first_sector, passes.end()) - passes.begin();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i]->atomic_passes.empty()) continue;
    counters.accesses[access_of_row[i]][Count::hot_slice_passes] += static_cast<double>(rows[i]->atomic_passes[slice]);
    // A bucket also holds its share of the passes over all other sectors.
    const auto in_bucket = static_cast<double>(rows[i]->atomic_passes[sector]);
    const double others = (static_cast<double>(rows[i]->in_l2[Count::l2_sectors]) - in_bucket) / (kSectorBuckets - 1);
    counters.accesses[access_of_row[i]][Count::hot_line_passes] += in_bucket - others;
  }
  for (AccessCounters& access : counters.accesses)
    access[Count::hot_line_passes] = std::max(std::round(access[Count::hot_line_passes]), 0.0);
}

}  // namespace stridescope::analysis
