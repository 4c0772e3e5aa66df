#include "shaders/waits.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "support/text.hpp"

namespace stridescope::shaders {
namespace {

// A compute unit's texture unit filters four texels a cycle, and serves 64 lanes of SIMDs.
constexpr double kTexelsPerCycle = 4, kLanesPerTextureUnit = 64;
constexpr double kCostOfSpecialFunctions = 4;

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return word.starts_with(start); });
}

}  // namespace

double Stretch::waves_needed() const {
  return std::ceil(1 + wait_cycles / std::max({arithmetic_cycles, fetch_cycles, 1.0}));
}

Waits waits_of(std::string_view assembly, const device::Gpu& gpu) {
  const double simd_lanes = gpu.lanes_per_cycle[static_cast<std::size_t>(device::Pipe::fp32)] / gpu.sm.partitions;
  Waits waits;
  std::uint32_t arrived = 0;  // How many of the fetches were on their way at the last round trip.
  std::uint32_t stops = 0;    // Every wait for a fetch, overlapping or not.
  std::map<std::string_view, std::pair<Stretch, std::uint32_t>> labels;  // The totals and the stops before each.
  const double fetch_cycles = gpu.warp_width / kTexelsPerCycle * kLanesPerTextureUnit / simd_lanes;
  for (std::string_view line : split_lines(assembly)) {
    line = trim(line.substr(0, line.find(';')));
    const std::string_view name = line.substr(0, line.find(' '));
    if (name.ends_with(':')) labels[name.substr(0, name.size() - 1)] = {waits, stops};
    if (const auto start = labels.find(trim(line.substr(name.size())));
        start != labels.end() && starts_with_any(name, {"s_branch", "s_cbranch"})) {
      const auto& [before, stops_before] = start->second;
      const std::uint32_t fetches = waits.fetches - before.fetches;
      // A turn may wait for the fetch of the turn before it.
      const std::uint32_t trips =
          fetches == 0 || stops == stops_before ? 0 : std::max(1U, waits.round_trips - before.round_trips);
      const Stretch turn{fetches, trips, waits.arithmetic_cycles - before.arithmetic_cycles, fetches * fetch_cycles,
                         trips * gpu.latency.dram};
      if (turn.waves_needed() > waits.worst_loop.waves_needed()) waits.worst_loop = turn;
      waits.has_loops = true;
    }
    if (starts_with_any(name, {"image_sample", "image_gather", "image_load", "buffer_load", "tbuffer_load",
                               "global_load", "flat_load", "scratch_load"})) {
      ++waits.fetches;
    } else if (name.starts_with("v_")) {
      const bool is_special = starts_with_any(
          name, {"v_rcp", "v_rsq", "v_sqrt", "v_exp", "v_log", "v_sin", "v_cos", "v_mul_lo", "v_mul_hi"});
      waits.arithmetic_cycles += gpu.warp_width / simd_lanes * (is_special ? kCostOfSpecialFunctions : 1);
    } else if (const std::size_t count = line.find("vmcnt("); count != line.npos) {
      // Fetches return in order, and the wait lets this many of the latest stay on their way.
      std::uint32_t pending = 0;
      ++stops;
      std::from_chars(line.data() + count + std::string_view("vmcnt(").size(), line.data() + line.size(), pending);
      if (waits.fetches <= arrived + pending) continue;
      ++waits.round_trips;
      arrived = waits.fetches;
    }
  }
  waits.fetch_cycles = waits.fetches * fetch_cycles;
  waits.wait_cycles = waits.round_trips * gpu.latency.dram;
  return waits;
}

}  // namespace stridescope::shaders
