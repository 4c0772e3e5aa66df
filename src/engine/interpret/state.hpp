// The resumable state of a running launch: warps within blocks on SMs.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/code.hpp"
#include "engine/launch.hpp"

namespace stridescope::engine {

class ReductionLog;

inline constexpr unsigned kBarriers = 16;
inline constexpr unsigned kWarpgroupWarps = 4, kMostWarpgroups = 8;  // Each has a barrier after the named ones.
inline constexpr std::uint32_t kNoSite = ~0U;
inline constexpr std::uint32_t kMaxStackBytes = 512 << 10;  // CUDA's limit of local memory for a thread.
inline constexpr std::uint32_t kReservedSharedBytes = 1024;
// Compiled code may read this far outside shared memory, for lanes that are not active.
inline constexpr std::uint32_t kSharedMargin = 4096;

// The lanes of a warp that are at one place in the code.
struct Path {
  enum class State : std::uint8_t { runnable, yielded, at_collective, at_barrier };

  std::uint32_t block = 0;
  State state = State::runnable;
  std::uint8_t barrier = 0;
  LaneMask lanes = 0;
  LaneMask partners = 0;  // The lanes of a collective that met from several places.
};

// The load from which an undefined value came.
struct UndefinedSource {
  Fault fault;
  bool may_be_padding = false;
  bool computed = false;       // It has been through arithmetic since.
  bool is_part = false;        // It was loaded together with written bytes, and only its own bits count.
  std::uint64_t bits = ~0ULL;  // Of the register.
};

struct UndefinedLanes {
  Ref slot = 0;
  LaneMask lanes = 0;
  UndefinedSource source;
};

// Notices a sequence of values that has begun to repeat, by Brent's method.
class CycleDetector {
 public:
  bool repeats(std::uint64_t value, std::uint32_t longest_period) {
    if (period_ != 0 && value == saved_) {
      age_ = 0;
      return true;
    }
    if (++age_ >= period_) {
      saved_ = value;
      age_ = 0;
      if (period_ < longest_period) period_ = period_ * 2 + 1;
    }
    return false;
  }

 private:
  std::uint64_t saved_ = 0;
  std::uint32_t age_ = 0, period_ = 0;
};

// The part of a warp that starts afresh with each block.
struct WarpProgress {
  WarpInfo info;
  std::byte* registers = nullptr;
  bool ready = true;          // It has a path that may run, and is not parked for the round's second phase.
  std::uint32_t packing = 0;  // Which registers compiled code has left as scalars; 0 for none.
  std::int64_t budget = 0;
  std::uint64_t instructions = 0;
  std::uint64_t clock_offset = 0, slept = 0;

  LaneMask unannounced = 0;                 // Partners whose meeting no observer has heard of yet.
  std::uint32_t true_votes = 0, votes = 0;  // Of the last barrier that reduced a predicate.
  std::uint32_t last_store_site = kNoSite;
  LaneMask last_store_lanes = 0;

  CycleDetector polls;
  std::uint32_t repeated_polls = 0;
  std::uint32_t poll_site = kNoSite;

  // Lanes that have not run while others looked at memory `looks` times. The fewest that looked were `fewest_lookers`.
  LaneMask kept_waiting = 0;
  std::uint16_t looks = 0;
  std::uint8_t fewest_lookers = 0;
  std::uint32_t awaited_mbarrier = 0;  // If `poll_site` waits for one.
  LaneMask at_cluster_barrier = 0;     // Lanes that have arrived in the current phase.
  bool takes_turns = false;            // Its lanes have waited for each other.
};

// The vectors keep their memory from block to block.
struct Warp : WarpProgress {
  std::vector<Path> paths;
  std::vector<UndefinedLanes> undefined;
  std::vector<std::uint32_t> local;                                     // Interleaved by word, as on the card.
  std::vector<LaneMask> defined_locals;                                 // For each byte, if definedness is checked.
  std::unordered_map<std::uint64_t, UndefinedSource> undefined_locals;  // Stored ones, by byte and then lane.
  std::vector<std::pair<LaneMask, std::uint32_t>> partings;  // Lanes, and the branch that took them past every barrier.
  std::vector<std::vector<std::uint64_t>> saved;             // For each lane, its registers across recursive calls.
  std::vector<std::uint64_t> exchanged;                      // For each lane, its operand of a collective.
};

struct Barrier {
  std::uint64_t arrived = 0, waiting = 0;  // Bit w stands for warp w.
  std::uint32_t expected_warps = 0;        // 0 for the whole block.
  std::uint32_t site = kNoSite;
  bool aligned = false;
  std::uint32_t true_votes = 0, votes = 0;
};

struct ThreadBlock {
  // A thread that has exited, with its last store and the branch that took it past every barrier.
  struct Departure {
    std::uint32_t thread = 0, last_store_site = kNoSite, parting_site = kNoSite;
  };

  BlockInfo info;
  Dim3 position;
  std::vector<Warp> warps;
  std::vector<CacheLine> registers;
  std::vector<CacheLine> shared_bytes;
  Allocation shared;
  std::unordered_map<std::uint32_t, UndefinedSource> undefined_stores;  // By offset in shared memory.

  std::array<Barrier, kBarriers + kMostWarpgroups> barriers;
  unsigned barriers_used = 0;  // Those from here on are untouched.
  std::uint64_t exited_warps = 0;
  std::vector<Departure> departures;  // Since the last barrier.
  std::vector<ThreadBlock*> cluster;  // By rank; empty if it is alone.
  bool woke_warps = false;
  // While it is fresh, its warps have no paths yet. While it is plain, they have changed only by compiled code that ran
  // them whole, so little has to be reset for the next block.
  bool is_fresh = false, is_plain = false;

  CycleDetector states;
  bool cycling = false;

  bool finished() const { return static_cast<unsigned>(std::popcount(exited_warps)) == info.warps; }
};

// Faults are counted by kind and site. Threads may skip one barrier for several reasons.
using FaultKey = std::tuple<Fault::Kind, std::uint32_t, std::uint32_t>;
inline FaultKey key_of(const Fault& fault) {
  return {fault.kind, fault.site,
          fault.kind == Fault::Kind::barrier_skipped ? fault.related_site.value_or(kNoSite) : 0};
}

struct SmState {
  struct Slot {
    std::optional<std::uint64_t> block_index;
    std::unique_ptr<ThreadBlock> block;  // Made when the block first runs, so that short blocks share warm memory.
  };

  std::uint32_t index = 0;
  std::vector<Slot> slots;
  std::uint32_t resident = 0;
  std::vector<std::pair<ThreadBlock*, Warp*>> parked;
  // Where blocks are independent: the ones that it has yet to start, and its reductions, which take effect later.
  std::uint64_t next_block = 0, end_block = 0;
  ReductionLog* reductions = nullptr;

  // What its warps did in this round.
  bool progressed = false;
  std::uint64_t instructions = 0, finished_blocks = 0;
  Outcome::End end = Outcome::End::finished;
  std::optional<std::uint32_t> end_site;
  std::uint64_t longest_sleep = 0;
  std::string printed, errors;

  std::map<FaultKey, Fault> faults;
};

}  // namespace stridescope::engine
