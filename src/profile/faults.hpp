// What the checkers record of each kind of fault: its first example. Offsets and sizes are bytes.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "profile/gpu_facts.hpp"
#include "profile/library_calls.hpp"
#include "profile/rules.hpp"
#include "profile/timeline.hpp"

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
  double wrapped_element_bytes = 0;  // If set, the index of an element of this size lost its bits from 32 on.
  bool is_region = false;            // The array is a sub-buffer, or a part of a pool.

  STRIDESCOPE_ALTERNATIVE("out-of-bounds", access, array_bytes, is_dynamic_shared, wrapped_element_bytes, is_region)
};

// A write to a buffer that kernels may only read, or the reverse.
struct ForbiddenAccess {
  static constexpr Rule kRule = Rule::out_of_bounds;
  ThreadAccess access;
  bool is_read_only = true;

  STRIDESCOPE_ALTERNATIVE("forbidden-access", access, is_read_only)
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
  bool can_be_raised = false;

  STRIDESCOPE_ALTERNATIVE("stack-overflow", by, stack_bytes, can_be_raised)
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

// The use of what a shuffle took from a lane that had no part in it.
struct AbsentLane {
  static constexpr Rule kRule = Rule::uninitialized_read;
  ThreadPlace by;
  double lane = 0;

  STRIDESCOPE_ALTERNATIVE("absent-lane", by, lane)
};

// A copy to the host of bytes that nothing wrote.
struct UninitializedCopy {
  static constexpr Rule kRule = Rule::uninitialized_read;
  double offset = 0, unwritten_bytes = 0, copied_bytes = 0;
  bool is_tail = false;         // They all follow the written ones.
  bool may_be_ignored = false;  // No kernel had the array, or the data decided how much of it to fill.
  std::string library_call;     // That reads them, if it is no copy to the host.

  STRIDESCOPE_ALTERNATIVE("uninitialized-copy", offset, unwritten_bytes, copied_bytes, is_tail, may_be_ignored,
                          library_call)
};

STRIDESCOPE_ENUM(OperandField, copy_size, copy_address, tile_address, map_address, map_contents, map_rank, map_mode,
                 first_coordinate, store_coordinate, reduction, cluster_rank, mbarrier_block, descriptor_a,
                 descriptor_b, warpgroup)

// An operand of a bulk copy, a tensor copy, a wgmma or a cluster's instruction, with which the device ends the launch.
struct InvalidOperand {
  static constexpr Rule kRule = Rule::invalid_operand;
  ThreadPlace by;
  OperandField field{};
  double value = 0;

  STRIDESCOPE_ALTERNATIVE("invalid-operand", by, field, value)
};

// Where a thread waits: in a call that lanes make together, at a block's barrier, polling, or as the last three say.
STRIDESCOPE_ENUM(Wait, warp, barrier, loop, mbarrier, cluster, warpgroup)

struct BarrierDivergence {
  static constexpr Rule kRule = Rule::barrier_divergence;
  ThreadPlace by;
  Wait wait = Wait::barrier;
  // The missing threads had exited, which is right in CUDA if they returned early. The related line, if there is one,
  // has the branch at which they left.
  bool exited = false;
  bool worked_on = false;  // They made stores that come after the barrier.

  STRIDESCOPE_ALTERNATIVE("barrier-divergence", by, wait, exited, worked_on)
};

struct Deadlock {
  static constexpr Rule kRule = Rule::deadlock;
  ThreadPlace by;
  Wait wait = Wait::barrier;
  double blocks = 0, resident_blocks = 0;
  // Of an mbarrier: what its phase still lacks. Negative bytes have arrived without being expected.
  double missing_arrivals = 0, missing_bytes = 0, expected_arrivals = 0, awaited_parity = 0;

  STRIDESCOPE_ALTERNATIVE("deadlock", by, wait, blocks, resident_blocks, missing_arrivals, missing_bytes,
                          expected_arrivals, awaited_parity)
};

// What lies between two threads, from near to far.
STRIDESCOPE_ENUM(Reach, lanes, warps, blocks)

STRIDESCOPE_ENUM(RaceCause, unordered, lost_update, narrow_scope, missing_acquire, missing_release, missing_wait,
                 mixed_atomic,
                 volatile_only,        // Volatile data is updated by several blocks, or passed between warps.
                 volatile_snapshot,    // Another block's volatile data is read with no wait, which is allowed.
                 stale_read,           // Through the read-only cache.
                 barrier_flags,        // The barrier between them is for the other kind of memory.
                 missing_phase,        // No wait for the mbarrier's phase in which a copy completes.
                 short_byte_count,     // The phase completed before the copy was counted.
                 unfinished_product,   // A wgmma may still be reading.
                 unfinished_store,     // A bulk copy may still be reading.
                 early_copy,           // A copy starts before its target is free.
                 missing_proxy_fence,  // Between a store and an asynchronous read.
                 neighbour_exited,     // The block whose shared memory it is may have gone,
                 neighbour_unstarted,  // or not have started.
                 accumulator           // A register is used before the wait for its wgmma.
)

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
                 resident_blocks,  // Of a cooperative launch.
                 cluster_size)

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
    ForbiddenAccess,
    WildPointer,
    StackOverflow,
    Misaligned,
    UseAfterFree,
    UninitializedRead,
    AbsentLane,
    UninitializedCopy,
    InvalidOperand,
    BarrierDivergence,
    Deadlock,
    Race,
    RedundantStore,
    NeedlessFence,
    RefusedLaunch,
    MissingSynchronization,
    MissingUnmap,
    UnawaitedRead,
    MemoryLeak,
    FailedCall,
    FailedKernel,
    WaitChain,
    BoolComplement, LibraryOverrun>;
// clang-format on

}  // namespace stridescope::profile
