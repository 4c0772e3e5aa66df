// What an operation sees while it runs: one host thread's view of the current warp.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/interpret/lookahead.hpp"
#include "engine/interpret/pattern_table.hpp"
#include "engine/interpret/simd/primitives.hpp"
#include "engine/interpret/state.hpp"
#include "engine/interpret/undo_log.hpp"
#include "engine/touched_allocations.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {

namespace native {
struct Program;
class Runner;
}  // namespace native

// What all host threads share during a launch.
struct LaunchState {
  const Launch& launch;
  const Kernel& kernel;
  const Code& code;
  std::vector<CacheLine> constants;  // The code's, and what its prologue makes of this launch.
  Allocation arguments;
  std::array<std::vector<std::uint32_t>, 3> thread_coordinates;
  std::uint32_t shared_bytes = 0;
  std::uint64_t round = 0;
  // If the kernel reads a clock: the cycles that waits add within a block, before each site and in each whole block.
  std::vector<std::uint32_t> site_delays, block_delays;
  std::unique_ptr<UndoLog> undo;             // Only in a dry run.
  const native::Program* program = nullptr;  // Once its compiled code is in use.
  bool check_definedness = false;
  bool wants_stored_values = false;
  bool freed_memory = false;  // In this round, so that cached bounds are stale.
};

// The object that an access has to stay inside.
struct ObjectBounds {
  std::uint64_t start = 0, size = 0;  // In the addresses that the instruction uses.
  std::uint64_t bias = 0;             // The space's base, if those are generic.
  Space space = Space::global;
  Allocation* allocation = nullptr;
  const Variable* variable = nullptr;
  const Region* region = nullptr;
  std::uint32_t neighbour = 0;  // For shared memory that mapa named: its block's rank, plus 1.
};

struct PatternCache {
  const simd::Pattern* pattern = nullptr;
  std::uint64_t id = 0;  // The pattern's memory may since have been reused for another.
};

// A load that has passed every check once passes them again if its pattern is the same and its base within a range.
struct alignas(64) CheckedLoad {
  std::uint64_t pattern = 0;  // The id; 0 until there has been such a load.
  std::uint64_t lowest_base = 0, range = 0;
  std::uint64_t bias = 0;
  std::uintptr_t to_host = 0;  // From a base outside shared memory.
  std::uint64_t reach = 0;     // From a base to the end of its highest lane.
  std::size_t listeners = 0;   // The observers after these do not follow it.
  Access event;
};

struct Executor {
  Executor(LaunchState& run, std::vector<Observer*> observers);

  // The active lanes. Handlers write only those, unless the slot's bank is in `unmasked_banks`.
  LaneMask mask = 0;
  unsigned width;
  unsigned unmasked_banks = 0;
  std::array<std::uintptr_t, 4> banks{};
  const Op* end = nullptr;  // An operation may move this up to leave the fast loop.
  Warp* warp = nullptr;
  ThreadBlock* block = nullptr;
  SmState* sm = nullptr;
  native::Runner* compiled = nullptr;

  LaunchState& run;
  simd::Primitives simd;
  std::vector<Observer*> observers;
  std::vector<BasicBlockCount> counts;
  // What each access did last time, which is nearly always what it does next.
  std::vector<PatternCache> pattern_caches;
  std::vector<ObjectBounds> cached_bounds;
  std::vector<CheckedLoad> checked_loads;  // These two are numbered as the cached bounds.
  std::vector<Lookahead> lookaheads;
  std::uint64_t quantum = 0;  // Counts this thread's.

  bool ordered_phase = false;
  bool interrupted = false;  // The lanes stop at the end of the block, because they poll or have ended the launch.
  bool progressed = false;
  std::uint8_t barrier = 0;
  LaneMask partners = 0;
  std::array<std::uint8_t, 32> shuffle_sources{};
  std::vector<UndefinedLanes> loaded_undefined;
  TouchedAllocations touched;

  PatternTable patterns;

  std::vector<CacheLine> scratch;
  std::vector<std::unique_ptr<ThreadBlock>> idle_blocks;
  alignas(64) std::array<std::array<std::uint64_t, memory::kMaxLanes>, 8> staging;

  template <class T>
  T* lanes(Ref slot) const {
    return reinterpret_cast<T*>(banks[slot & kBankBits] + slot);
  }
  LaneMask predicate(Ref slot) const { return *lanes<LaneMask>(slot); }
  std::uint64_t lane_value(Ref slot, RegisterClass kind, unsigned lane) const {
    if (kind == RegisterClass::predicate) return predicate(slot) >> lane & 1;
    return kind == RegisterClass::wide ? lanes<std::uint64_t>(slot)[lane] : lanes<std::uint32_t>(slot)[lane];
  }
  void set_predicate(Ref slot, LaneMask value) const {
    LaneMask& stored = *lanes<LaneMask>(slot);
    stored = (stored & ~mask) | (value & mask);
  }

  bool writes_whole(Ref slot) const { return (unmasked_banks >> (slot & kBankBits) & 1) != 0; }
  // Where to write all lanes of a result. `commit` then keeps the active ones.
  template <class T>
  T* result(Ref slot, unsigned index = 0) {
    return writes_whole(slot) ? lanes<T>(slot) : reinterpret_cast<T*>(staging[index].data());
  }
  template <class T>
  void commit(Ref slot, const T* values) const {
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    Bits* const target = lanes<Bits>(slot);
    const auto* const bits = reinterpret_cast<const Bits*>(values);
    if (bits != target) simd.of<T>().select(target, mask, bits, target, width);
  }
  template <class T>
  void broadcast(Ref slot, T value) {
    T* const out = result<T>(slot);
    simd.of<T>().fill(out, value, width);
    commit(slot, out);
  }

  unsigned first_lane() const { return static_cast<unsigned>(__builtin_ctzll(mask)); }
  ThreadId thread(unsigned lane) const { return {block->info.index, warp->info.index * width + lane}; }

  void report(const Fault& fault) const;
  // Ends the launch when this round is over.
  void abort(Outcome::End reason);
  // Reports an operand, and ends the launch as a card does.
  void reject(const Op& op, unsigned lane, OperandField field, std::int64_t value);
};

// Fills in the launch's constants, before any warp runs.
void run_prologue(Executor& x);

// Runs Op::unguarded for the lanes whose guard holds.
void run_guarded(Executor& x, const Op& op);

}  // namespace stridescope::engine
