// The arrays of a launch, as its counters show them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/gpu/measured_launch.hpp"

namespace stridescope::replay {

struct Array {
  std::string name;
  engine::Space space = engine::Space::global;
  const engine::Allocation* allocation = nullptr;  // Null in shared and local memory.
  std::uint64_t address = 0, size = 0;
  std::vector<const analysis::AccessCounters*> accesses;  // The one with the most excess work first.
  std::vector<bool> sites;
  double excess = 0;
  bool wasteful = false;  // Whether any access is far enough from its ideal to look for a fix.

  bool holds(std::uint32_t site, engine::Space in_space, const engine::Allocation* in_allocation) const {
    return in_space == space && in_allocation == allocation && sites[site];
  }
  bool only(engine::AccessKind kind) const;
  unsigned widest_access() const;
  // The usual distance in bytes between neighbouring lanes of the worst access, if there is one.
  std::optional<std::uint64_t> lane_stride() const;
  // The same between the rows of a matrix fragment.
  std::optional<std::uint64_t> row_stride() const;
};

// Sectors, wavefronts, addresses or atomic passes beyond the fewest that could do.
double excess_of(const analysis::AccessCounters& access);

// Those with the most excess work first.
std::vector<Array> arrays_of(const MeasuredLaunch& measured);

// Each lane's address in an access's example, less `origin`, or -1 if the lane is inactive.
std::vector<double> lane_offsets(const analysis::AccessCounters& access, std::uint64_t origin, unsigned warp_width);

}  // namespace stridescope::replay
