// What compiled code and the engine share. The generator takes the offsets from these types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/interpret/state.hpp"

namespace stridescope::engine::native {

using memory::kMaxLanes;
template <class T>
using PerLane = std::array<T, kMaxLanes>;

// A lane pattern's value in one launch.
struct PatternTable {
  alignas(64) PerLane<std::int64_t> offsets{};
  PerLane<std::int32_t> narrow{};
  std::int64_t lowest = 0, highest = 0;
};

// The addresses that some accesses may use without a further check. It starts closed, and opens on the object that the
// interpreter found for one of them.
struct Window {
  // For an access with a lane pattern: the least address of lane 0, by the first active lane, and where lane 0's bytes
  // must end, by the last.
  PerLane<std::int64_t> lowest, highest;
  std::int64_t start = 0, end = 0;
  // The host's address is the device's, plus this, plus the block's shared memory where `shared_bits` are set.
  std::uintptr_t to_host = 0, shared_bits = 0;
  Allocation* unwritten = nullptr;  // Set if a store has to note its bytes as written.
};

// Where the lanes of an access without a pattern lie, once they are checked. Inactive ones are in bounds too.
struct Placement {
  alignas(64) PerLane<std::int32_t> offsets;
  std::byte* base = nullptr;
  std::int64_t step = 0;  // From each lane to the next, if that is the same for all, and else -1.
};

// The addresses base + index * scale, with the bytes from there on that have to be in bounds.
struct Reach {
  std::int64_t base;
  std::uint32_t scale, bytes, alignment;
  bool is_local;
};

inline constexpr unsigned kPlacements = 16, kLongestReach = 1024, kMostElements = 8;

struct Frame;

// What compiled code calls. Lanes come and go in Frame::lanes.
struct Services {
  // These two return false unless every active lane passes.
  bool (*place_indices)(Frame&, const Window&, const Reach&, LaneMask, Placement&);
  bool (*place_addresses)(Frame&, const Window&, const Reach&, LaneMask, Placement&);
  // These two are for elements of 1, 2, 4 and 8 bytes. A gather returns where it has the lanes.
  std::array<
      const void* (*)(Frame&, const std::byte* base, const std::int32_t* offsets, std::int64_t step, unsigned count), 4>
      gather;
  std::array<void (*)(const Frame&, std::byte* base, const std::int32_t* offsets, std::int64_t step, unsigned count,
                      LaneMask, Allocation* unwritten),
             4>
      scatter;
  // Runs the interpreter's handlers of Code::ops from `first` to `end`. False if the interpreter has to go on.
  bool (*interpret)(Frame&, std::uint32_t first, std::uint32_t end, LaneMask);
  // Runs a reduction whose lanes are placed.
  bool (*update)(Frame&, std::uint32_t op, LaneMask, const Window&, const Placement&);
  // At a branch that takes some lanes past all barriers.
  void (*part)(Frame&, std::uint32_t block, LaneMask, LaneMask taken);
};

struct Frame {
  // Of the warp that runs.
  Warp* warp = nullptr;
  LaneMask mask = 0;
  std::int64_t stop_at = 0;
  Dim3 block_index;
  bool stored = false;
  bool passes_ordered_gates = false;
  std::int64_t ordered_stretch = 0;
  std::byte* shared = nullptr;
  std::uint32_t* local = nullptr;

  // Of the host thread.
  std::byte* scratch = nullptr;
  const std::byte* constants = nullptr;
  std::array<const std::uint32_t*, 3> thread_coordinates{};
  const PatternTable* patterns = nullptr;
  Window* windows = nullptr;
  BasicBlockCount* counts = nullptr;
  LaneMask* waiting = nullptr;  // The lanes at each basic block, other than those that run.
  Executor* executor = nullptr;
  Services services{};

  alignas(64) std::array<std::uint64_t, std::size_t{kMostElements} * kMaxLanes> lanes;
  std::array<Placement, kPlacements> placements;
};

// Runs the lanes in Frame::mask from a basic block on, and returns an index into Program::stops.
using Entry = std::uint32_t (*)(Frame&, WarpProgress&, std::uint32_t block);

}  // namespace stridescope::engine::native
