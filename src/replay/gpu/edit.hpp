// A change to a program, as a replay can apply it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/gpu/cost/compiled_kernel.hpp"
#include "analysis/gpu/cost/price.hpp"
#include "profile/profile.hpp"
#include "replay/gpu/arrays.hpp"
#include "replay/gpu/restate/work.hpp"

namespace stridescope::replay {

using profile::Rule;

struct LanePlace {
  std::uint64_t offset = 0;  // In the array.
  std::uint32_t thread = 0;  // In the block.
  std::uint32_t width = 0;
};

// Gives an array's accesses other addresses, as the cost model sees them. The kernel still computes on the real ones.
struct Move {
  const Array* array = nullptr;
  engine::Space space = engine::Space::global;
  // From a lane's place to its new offset in the array. Empty keeps the offset.
  std::function<std::uint64_t(LanePlace)> place;
};

struct Geometry {
  Dim3 grid, block;
  std::array<std::uint8_t, 3> dimensions{0, 1, 2};
};

struct Edit {
  profile::Change change;
  std::optional<Move> move;
  std::optional<Geometry> geometry;
  std::optional<analysis::CompiledKernel> compiled;
  std::optional<analysis::LaunchShape> shape;  // The same work, dealt out to other blocks.
  std::int64_t shared_bytes = 0;               // What each block needs more, or less.
  double added_ns = 0;                         // Work that the change adds, such as filling a table.
  std::function<void(Work&)> restate;          // For a change to the code, which no run of the old code can show.
  bool regroups_work = false;                  // It changes which thread does what, so it goes with no other such edit.
};

}  // namespace stridescope::replay
