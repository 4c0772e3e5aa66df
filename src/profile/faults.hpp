// What the checkers record of each kind of fault: its first example. Offsets and sizes are bytes.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "profile/gpu_facts.hpp"
#include "profile/rules.hpp"

namespace stridescope::profile {

// Each has as many coordinates as the launch has dimensions there.
struct ThreadPlace {
  std::vector<std::uint32_t> thread, block;

  STRIDESCOPE_FIELDS(thread, block)
};

struct ThreadAccess {
  ThreadPlace by;
  AccessKind kind = AccessKind::load;
  double width = 0;
  double offset = 0;  // In the array.

  STRIDESCOPE_FIELDS(by, kind, width, offset)
};

struct OutOfBounds {
  static constexpr Rule kRule = Rule::out_of_bounds;
  ThreadAccess access;
  double array_bytes = 0;
  bool is_dynamic_shared = false;

  STRIDESCOPE_ALTERNATIVE("out-of-bounds", access, array_bytes, is_dynamic_shared)
};

struct WildPointer {
  static constexpr Rule kRule = Rule::out_of_bounds;
  ThreadAccess access;
  std::uint64_t address = 0;

  STRIDESCOPE_ALTERNATIVE("wild-pointer", access, address)
};

struct StackOverflow {
  static constexpr Rule kRule = Rule::out_of_bounds;
  ThreadPlace by;
  double stack_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("stack-overflow", by, stack_bytes)
};

struct Misaligned {
  static constexpr Rule kRule = Rule::misaligned_access;
  ThreadAccess access;

  STRIDESCOPE_ALTERNATIVE("misaligned", access)
};

struct UseAfterFree {
  static constexpr Rule kRule = Rule::use_after_free;
  ThreadAccess access;

  STRIDESCOPE_ALTERNATIVE("use-after-free", access)
};

struct UninitializedRead {
  static constexpr Rule kRule = Rule::uninitialized_read;
  ThreadAccess access;

  STRIDESCOPE_ALTERNATIVE("uninitialized-read", access)
};

// Where a thread waits: in a call that lanes make together, at a block's barrier, or polling.
STRIDESCOPE_ENUM(Wait, warp, barrier, loop)

struct BarrierDivergence {
  static constexpr Rule kRule = Rule::barrier_divergence;
  ThreadPlace by;
  Wait wait = Wait::barrier;

  STRIDESCOPE_ALTERNATIVE("barrier-divergence", by, wait)
};

struct Deadlock {
  static constexpr Rule kRule = Rule::deadlock;
  ThreadPlace by;
  Wait wait = Wait::barrier;
  double blocks = 0, resident_blocks = 0;

  STRIDESCOPE_ALTERNATIVE("deadlock", by, wait, blocks, resident_blocks)
};

// What lies between two threads, from near to far.
STRIDESCOPE_ENUM(Reach, lanes, warps, blocks)

// The last stands for an update of volatile data.
STRIDESCOPE_ENUM(RaceCause, unordered, lost_update, narrow_scope, missing_acquire, missing_release, missing_wait,
                 mixed_atomic, volatile_only)

struct Race {
  static constexpr Rule kRule = Rule::data_race;
  ThreadAccess access, other;
  Reach reach = Reach::lanes;
  RaceCause cause = RaceCause::unordered;
  bool has_barrier = false;  // Anywhere in the kernel.

  // What orders a race between warps or blocks orders the nearer one too, but not the other way round.
  void merge(const Race& race) {
    if (race.reach > reach) *this = race;
  }

  STRIDESCOPE_ALTERNATIVE("race", access, other, reach, cause, has_barrier)
};

struct RedundantStore {
  static constexpr Rule kRule = Rule::redundant_store;
  ThreadPlace by, other;
  Reach reach = Reach::lanes;
  double stores = 0, repeats = 0;

  STRIDESCOPE_ALTERNATIVE("redundant-store", by, other, reach, stores, repeats)
};

struct NeedlessFence {
  static constexpr Rule kRule = Rule::needless_fence;

  STRIDESCOPE_ALTERNATIVE("needless-fence")
};

STRIDESCOPE_ENUM(LaunchResource, grid_size, block_dimension, block_threads,
                 launch_bounds,  // The kernel's own largest or required block.
                 registers, shared_memory,
                 resident_blocks  // Of a cooperative launch.
)

struct RefusedLaunch {
  static constexpr Rule kRule = Rule::refused_launch;
  std::string kernel;
  LaunchResource resource = LaunchResource::grid_size;
  std::string reason;

  STRIDESCOPE_ALTERNATIVE("refused-launch", kernel, resource, reason)
};

struct BoolComplement {
  static constexpr Rule kRule = Rule::bool_complement;
  std::vector<double> always_true_columns;  // Of each ~ on the line whose result is used as a bool.

  STRIDESCOPE_ALTERNATIVE("bool-complement", always_true_columns)
};

// Two records of one cause keep the first one's details, unless the alternative has a `merge`.
// clang-format off
using FaultDetails = std::variant<
    OutOfBounds,
    WildPointer,
    StackOverflow,
    Misaligned,
    UseAfterFree,
    UninitializedRead,
    BarrierDivergence,
    Deadlock,
    Race,
    RedundantStore,
    NeedlessFence,
    RefusedLaunch,
    BoolComplement>;
// clang-format on

}  // namespace stridescope::profile
