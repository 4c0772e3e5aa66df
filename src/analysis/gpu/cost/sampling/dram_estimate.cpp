#include "analysis/gpu/cost/sampling/dram_estimate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using memory::kSectorBytes;
using memory::kSectorsPerLine;

// An array that is fetched fewer times than this has no second pass: the edges of neighbouring blocks overlap.
constexpr double kLeastSecondPass = 1.9;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// In sectors.
struct Traffic {
  double first = 0;  // What was new to the sample.
  double again = 0;  // What its share of L2 had lost.
};

struct Array {
  const engine::Allocation* allocation = nullptr;
  std::uint32_t lowest_line = ~0U, highest_line = 0;
  double requests = 0, sectors = 0;  // To L2.
  Traffic reads, writes;
  bool is_read = false, is_written = false;
  double scattered_sectors = 0;

  double span() const { return (highest_line - lowest_line + 1.0) * kSectorsPerLine; }
  double footprint() const { return std::min(span(), std::max(reads.first, writes.first)); }
  double traffic() const { return std::max(reads.first + reads.again, writes.first + writes.again); }
  double passes() const { return std::max(ratio(traffic(), footprint()), 1.0); }
};

using Arrays = std::map<std::uint32_t, Array>;  // By the allocation's id.

bool reaches_l2(const AccessCounters& access) {
  return access.allocation != nullptr && access.lowest_line <= access.highest_line;
}

Traffic traffic_of(const AccessCounters& access, Count bytes) {
  const double all = access[bytes] / kSectorBytes, first = std::min(all, access.first_sectors);
  return {first, all - first};
}

Arrays arrays_of(const Counters& counters) {
  Arrays arrays;
  for (const AccessCounters& access : counters.accesses) {
    if (!reaches_l2(access)) continue;
    Array& array = arrays[access.allocation->id];
    array.allocation = access.allocation;
    array.lowest_line = std::min(array.lowest_line, access.lowest_line);
    array.highest_line = std::max(array.highest_line, access.highest_line);
    array.requests += access[Count::l2_requests];
    array.sectors += access[Count::l2_sectors];
    if (access.example.shape == memory::LanePattern::Shape::scattered)
      array.scattered_sectors += access[Count::l2_sectors];
    const auto add = [&](Traffic& total, Count bytes) {
      total.first += traffic_of(access, bytes).first;
      total.again += traffic_of(access, bytes).again;
    };
    if (access.kind != AccessKind::store) array.is_read = true, add(array.reads, Count::dram_read_bytes);
    if (access.kind != AccessKind::load) array.is_written = true, add(array.writes, Count::dram_write_bytes);
  }
  return arrays;
}

SweptRange range_of(const Array& array) {
  const std::uint32_t span = array.highest_line - array.lowest_line + 1;
  const double lines = std::clamp(array.requests, 1.0, static_cast<double>(span));
  return {array.lowest_line,
          span,
          static_cast<std::uint32_t>(lines),
          array.is_read,
          array.is_written,
          array.sectors > 3 * array.span()};
}

// The share of the later uses of an array that miss, if this share of the launch lies between two uses.
double share_lost(const device::Gpu& gpu, const Arrays& arrays, const Array& array, double distance) {
  double between = 0;
  for (const auto& [id, other] : arrays) {
    // A line that the far side reads is held on both.
    const double copies = gpu.l2.partitions == 1 ? 1 : other.passes() >= kLeastSecondPass ? 2 : 1.5;
    between += copies * kSectorBytes * std::min(other.footprint(), other.traffic() * distance);
  }
  const double room = ratio(static_cast<double>(gpu.l2.bytes), between);
  if (room >= 1 || between == 0) return 0;
  // An orderly pass always finds that the next line has just gone.
  return array.scattered_sectors > array.sectors / 2 ? 1 - room : 1;
}

// By what the two parts of the sample's traffic are multiplied.
Traffic factors_of(const Traffic& sampled, double span, double first_missed, double lost, double waves) {
  const double distinct = std::min(sampled.first, span), shared = sampled.first - distinct;
  const bool has_second_pass = sampled.first >= kLeastSecondPass * distinct;
  const double fetched_again = has_second_pass ? std::min(shared, (std::ceil(waves) - 1) * distinct) * lost : 0;
  return {ratio(distinct * first_missed + fetched_again, sampled.first), lost};
}

// Returns the share that is left.
double correct(AccessCounters& access, Count bytes, const Traffic& factors) {
  const Traffic sampled = traffic_of(access, bytes);
  const double left =
      ratio(sampled.first * factors.first + sampled.again * factors.again, sampled.first + sampled.again);
  access[bytes] = std::round(access[bytes] * left);
  return left;
}

}  // namespace

Sweep sweep_of(const Counters& counters) {
  Sweep sweep;
  for (const auto& [id, array] : arrays_of(counters)) sweep.push_back(range_of(array));
  return sweep;
}

void estimate_dram_traffic(const device::Gpu& gpu, double waves, const GridTrends& trends, Counters& counters,
                           memory::GpuL2& l2) {
  struct Correction {
    Traffic reads, writes;
    double missed = 0;
    double far = 0;      // Of the fetches that turn out to be hits.
    double awaited = 0;  // Of the sample's first uses: those that wait for DRAM, if only for another block's fetch.
  };
  const Arrays arrays = arrays_of(counters);
  const SweepResult swept = sweep_l2(gpu, sweep_of(counters), l2);
  std::map<std::uint32_t, Correction> corrections;
  // With very many arrays, none is large enough for its own estimate.
  constexpr std::size_t kMostWeighedArrays = 1024;
  for (const auto& [id, array] : arrays) {
    const auto [missed, far] = swept.reads[corrections.size()];
    const double distance = std::min(1 / array.passes(), trends.band_of(*array.allocation) + 1 / waves);
    const double lost = arrays.size() <= kMostWeighedArrays ? share_lost(gpu, arrays, array, distance) : 0;
    const Traffic reads = factors_of(array.reads, array.span(), missed, lost, waves);
    const double hits = array.reads.first * (1 - reads.first) + array.reads.again * (1 - reads.again);
    corrections[id] = {reads, factors_of(array.writes, array.span(), swept.written_back, lost, waves),
                       array.is_read ? missed : swept.written_back,
                       std::min(ratio(std::min(array.reads.first, array.span()) * far, hits), 1.0),
                       missed / std::max(waves * trends.band_of(*array.allocation), 1.0)};
  }
  for (AccessCounters& access : counters.accesses) {
    if (!reaches_l2(access)) continue;
    const Correction& correction = corrections.at(access.allocation->id);
    double left = 0;
    if (access.kind != AccessKind::load) left = correct(access, Count::dram_write_bytes, correction.writes);
    if (access.kind == AccessKind::store) {
      // A store reads only to complete a sector that L2 does not hold.
      access[Count::dram_read_bytes] = std::round(access[Count::dram_read_bytes] * correction.missed);
    } else {
      const Traffic sampled = traffic_of(access, Count::dram_read_bytes);
      left = correct(access, Count::dram_read_bytes, correction.reads);
      const double waiting =
          std::max(left, correction.awaited * (1 - ratio(sampled.again, sampled.first + sampled.again)));
      access[Count::far_requests] += access[Count::dram_requests] * (1 - waiting) * correction.far;
      access[Count::dram_requests] *= waiting;
    }
    access[Count::dram_activations] *= left;
  }
}

}  // namespace stridescope::analysis
