// What execution announces. The engine knows no analysis; counters, caches and checkers each observe these events.
//
// A launch runs in rounds. In a round's first phase, host threads run a quantum on every SM in parallel. A warp that
// reaches an access through which blocks talk (a global atomic, a volatile or ordered global access, or a fence wider
// than the block) stops there. In the second phase one host thread resumes those warps in SM order. So the events of
// one SM, and the order of all second-phase events, do not depend on the number of host threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device_memory.hpp"
#include "engine/kernel.hpp"
#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::engine {

using memory::LaneMask;
using memory::LanePattern;

struct BlockInfo {
  std::uint64_t index = 0;  // In the grid, x fastest.
  std::uint32_t sm = 0;
  std::uint32_t slot = 0;  // Which of the SM's places for resident blocks it holds.
  std::uint32_t warps = 0;
  std::uint32_t rank = 0;  // In its cluster, whose blocks have the same slot on neighbouring SMs.
};

struct WarpInfo {
  const BlockInfo* block = nullptr;
  std::uint32_t index = 0;                      // In the block: lane l is thread index * width + l.
  LaneMask live = 0;                            // Lanes that have not exited.
  const std::uint64_t* instructions = nullptr;  // How many it has run, to the end of its current basic block.
};

// One warp-wide access to one space and, in global and constant memory, one allocation. An instruction whose lanes
// differ in those gives one event for each. Lanes that faulted are left out.
struct Access {
  const WarpInfo* warp = nullptr;
  std::uint32_t site = 0;
  AccessKind kind = AccessKind::load;
  Space space = Space::global;  // Global, shared, constant or local.
  std::uint8_t width = 0;
  bool continues = false;  // A further part of the same executed instruction.
  // The first active lane's address: a device address, an offset in the block's shared memory, or one in the
  // thread's own local memory.
  std::uint64_t base = 0;
  const LanePattern* pattern = nullptr;
  const Allocation* allocation = nullptr;  // Null for shared and local memory.

  // A store is announced before it takes effect. Lane l writes `width` bytes at stored + l * width; observers that
  // ask for values (LaunchObserver::wants_stored_values) find this set.
  const std::byte* stored = nullptr;
  const std::byte* memory = nullptr;  // The host's copy of the byte at `base`; null for local memory.
  LaneMask wrote = 0;                 // Of an atomic: the lanes that wrote, which a failed compare-and-swap does not.

  const BlockInfo* owner = nullptr;  // Of shared memory, if it is another block's.

  std::uint64_t address(unsigned lane) const { return base + static_cast<std::uint64_t>(pattern->offsets[lane]); }
};

// Words of one block's shared memory, a bit for each.
struct SharedPiece {
  static constexpr std::uint32_t kBytes = 256;

  std::uint32_t index = 0;
  std::uint64_t words = 0;
};

// What a bulk copy or a wgmma does to shared memory. It takes effect at once, but on a card at any time until its end:
// for a write, the current phase of an mbarrier, and for a read, the group that the warp commits next.
struct AsyncAccess {
  const WarpInfo* warp = nullptr;
  unsigned lane = 0;
  std::uint32_t site = 0;
  AccessKind kind = AccessKind::load;
  const BlockInfo* owner = nullptr;
  std::span<const SharedPiece> pieces;
  std::uint32_t bytes = 0;
  std::uint32_t rows = 0;  // That a copy moves apart in global memory; 0 for a multicast's later targets.
  bool is_swizzled = false;
  // Of a write, or of a read by a copy between blocks.
  const BlockInfo* mbarrier_owner = nullptr;
  std::uint32_t mbarrier = 0;
  bool is_expected = true;  // The phase has had an arrival, or expects bytes.
};

// A step of an mbarrier, or of a cluster's barrier, which belongs to the cluster's first block.
struct PhaseEvent {
  static constexpr std::uint32_t kClusterBarrier = ~0U;
  enum class Kind : std::uint8_t {
    arrive,
    bytes,          // Those of the copy that was just announced.
    attach_copies,  // The phase cannot complete before the lanes' cp.async copies.
    pass,           // A wait has ended.
  };

  const WarpInfo* warp = nullptr;
  LaneMask lanes = 0;
  std::uint32_t site = 0;
  Kind kind = Kind::arrive;
  const BlockInfo* owner = nullptr;
  std::uint32_t address = 0;
  bool completes = false;  // The phase.
};

// Receives the events of one host thread. An SM stays on one thread between begin_quantum and the next call of it.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void begin_quantum(std::uint32_t /*sm*/, bool /*ordered_phase*/) {}
  virtual void block_started(const BlockInfo& /*block*/) {}
  // With the number of instructions that each warp executed. The blocks of a cluster start and finish together.
  virtual void block_finished(const BlockInfo& /*block*/, std::span<const std::uint64_t> /*warp_instructions*/) {}
  virtual void access(const Access& /*access*/) {}
  // False lets the engine keep quiet about further loads of this site, space and allocation.
  virtual bool follows(const Access& /*load*/) const { return true; }
  virtual void async_access(const AsyncAccess& /*access*/) {}
  virtual void phase(const PhaseEvent& /*event*/) {}
  // Also for proxy fences, and for the instructions that commit asynchronous work or wait for its groups.
  virtual void fence(const WarpInfo& /*warp*/, std::uint32_t /*site*/, LaneMask /*lanes*/) {}
  // bar.warp.sync, the one warp-wide instruction that orders memory.
  virtual void warp_synchronised(const WarpInfo& /*warp*/, std::uint32_t /*site*/, LaneMask /*lanes*/) {}
  // A barrier completed. Bit w of each mask stands for warp w; a warp that only arrives does not wait.
  virtual void barrier(const BlockInfo& /*block*/, std::uint32_t /*site*/, std::uint64_t /*arrived*/,
                       std::uint64_t /*waited*/) {}
};

// One analysis of one launch. Its own functions are called while no SM runs, except for `catch_up`.
class LaunchObserver {
 public:
  virtual ~LaunchObserver() = default;

  // The observer for a host thread, numbered from 0 up to Launch::threads. Thread 0 also runs the second phase.
  virtual Observer& observer(unsigned thread) = 0;
  virtual bool wants_stored_values() const { return false; }
  virtual void round_ended() {}
  // Called once after each round_ended, for work on that round that only one thread can do. It may run beside the
  // next round's first phase.
  virtual void catch_up() {}
};

}  // namespace stridescope::engine
