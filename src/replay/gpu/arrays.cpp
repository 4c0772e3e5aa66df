#include "replay/gpu/arrays.hpp"

#include <algorithm>
#include <map>

#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using engine::Space;

constexpr double kWastefulExcess = 0.15;

// The variable that holds an address in shared or local memory, or else all of that memory.
void locate_on_chip(Array& array, const MeasuredLaunch& measured, std::uint64_t address) {
  const engine::Launch& launch = measured.launch;
  for (const auto* variables : {&launch.shared_arguments, &launch.kernel->variables}) {
    for (const engine::Variable& variable : *variables) {
      if (variable.space != array.space || address - variable.address >= variable.size) continue;
      array.address = variable.address;
      array.size = variable.size;
      return;
    }
  }
  if (array.space != Space::shared) return;
  array.address = std::min<std::uint64_t>(launch.kernel->dynamic_shared_offset, address);
  array.size = launch.dynamic_shared_bytes;
}

}  // namespace

bool Array::only(engine::AccessKind kind) const {
  return std::ranges::all_of(accesses, [&](const AccessCounters* access) { return access->kind == kind; });
}

unsigned Array::widest_access() const { return std::ranges::max(accesses, {}, &AccessCounters::width)->width; }

std::optional<std::uint64_t> Array::lane_stride() const {
  const memory::LanePattern& pattern = accesses.front()->example;
  std::map<std::uint64_t, unsigned> votes;
  unsigned steps = 0;
  for (unsigned lane : SetBits(pattern.lanes & pattern.lanes << 1)) {
    const std::int64_t step = pattern.offsets[lane] - pattern.offsets[lane - 1];
    if (step == 0) continue;
    ++votes[static_cast<std::uint64_t>(std::abs(step))];
    ++steps;
  }
  const auto usual = std::ranges::find_if(votes, [&](const auto& vote) { return 2 * vote.second > steps; });
  return usual != votes.end() ? std::optional(usual->first) : std::nullopt;
}

// Four lanes share a row of a fragment.
std::optional<std::uint64_t> Array::row_stride() const {
  const memory::LanePattern& pattern = accesses.front()->example;
  const std::int64_t step = std::max(std::abs(pattern.offsets[1]), std::abs(pattern.offsets[4]));
  const bool rows_go_by_lane = std::abs(pattern.offsets[1]) > 2 * accesses.front()->width;
  if (step == 0) return std::nullopt;
  if (accesses.front()->width >= 16) return lane_stride();
  // Where a fragment is stored the other way round, neighbouring lanes lie two rows apart.
  return static_cast<std::uint64_t>(rows_go_by_lane ? std::abs(pattern.offsets[1]) / 2 : step);
}

double excess_of(const AccessCounters& access) {
  if (access.kind == engine::AccessKind::atomic && access.space == Space::global) {
    return std::max(access[Count::hot_line_passes], access[Count::sectors] - access[Count::ideal]);
  }
  const bool in_sectors = access.space == Space::global || access.space == Space::local;
  return std::max(0.0, access[in_sectors ? Count::sectors : Count::wavefronts] - access[Count::ideal]);
}

std::vector<Array> arrays_of(const MeasuredLaunch& measured) {
  std::vector<Array> arrays;
  for (const AccessCounters& access : measured.counters.accesses) {
    const engine::Kernel& kernel = *measured.launch.kernel;
    if (analysis::is_texture_access(kernel.sites[access.site]) || analysis::is_in_barrier(kernel, access.site))
      continue;
    std::string name = measured.names.name(access.site, access.space, access.allocation, access.example_base);
    auto array = std::ranges::find_if(arrays, [&](const Array& known) {
      return known.space == access.space && known.allocation == access.allocation && known.name == name;
    });
    if (array == arrays.end()) {
      array = arrays.insert(array, {.name = std::move(name), .space = access.space, .allocation = access.allocation});
      array->sites.resize(measured.launch.kernel->sites.size());
      if (access.allocation != nullptr) {
        array->address = access.allocation->address;
        array->size = access.allocation->size;
      } else {
        locate_on_chip(*array, measured, access.example_base);
      }
    }
    array->accesses.push_back(&access);
    array->sites[access.site] = true;
    array->excess += excess_of(access);
    array->wasteful |= excess_of(access) > kWastefulExcess * access[Count::ideal];
  }
  for (Array& array : arrays) {
    std::ranges::stable_sort(array.accesses, std::greater(), [](const auto* access) { return excess_of(*access); });
  }
  std::ranges::stable_sort(arrays, std::greater(), &Array::excess);
  return arrays;
}

std::vector<double> lane_offsets(const AccessCounters& access, std::uint64_t origin, unsigned warp_width) {
  std::vector<double> offsets(warp_width, -1);
  for (unsigned lane : SetBits(access.example.lanes)) {
    offsets[lane] =
        static_cast<double>(access.example_base - origin + static_cast<std::uint64_t>(access.example.offsets[lane]));
  }
  return offsets;
}

}  // namespace stridescope::replay
