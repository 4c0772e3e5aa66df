// What each warp of a running block is ordered after, as barriers, fences and strong accesses establish it.
//
// Barriers of the whole block or the whole warp, which are nearly all that kernels use, move one number. Everything
// else passes vector clocks. A fence counts for all the lanes that execute it together, and for the rest of the block
// after the next barrier: programs rely on both, and devices give both.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/checks/clock.hpp"
#include "analysis/gpu/checks/site_roles.hpp"
#include "engine/events.hpp"

namespace stridescope::analysis::checks {

using memory::LaneMask;

// Wavefronts of this width have one program counter, so their lanes need nothing to order them.
inline constexpr unsigned kLockStepWidth = 64;

// What a warp knows beyond the last barriers.
struct Knowledge {
  struct Group {
    LaneMask lanes = 0;
    Clock clock;
    bool has_acquired = false;  // It holds more than the warp's own accesses.
  };

  Clock acquired;
  Clock unfenced;             // Read from signals, but not yet acquired with a fence.
  std::vector<Group> groups;  // Lanes that synchronised among themselves; disjoint.

  bool covers(unsigned lane, const Thread& thread, Time time) const;
};

// A warp's position in the order, at the moment of an access.
struct Viewpoint {
  std::uint64_t block = 0;
  std::uint32_t warp = 0;
  Time now = 0;
  Time barrier = 0;              // The block's accesses before this are ordered,
  Time warp_barrier = 0;         // and the warp's before this.
  std::uint64_t own_stores = 0;  // Bit Role::number % 64 of the stores by this warp, or by its block before a barrier.
  const Knowledge* extra = nullptr;
  Time any_barrier = 0;     // The last one, even if it was for the other kind of memory.
  bool has_waited = false;  // The warp has, since then, for what may be a signal.
};

// The end of asynchronous work: the `count`th phase of an mbarrier, or group of a warp's products or bulk copies.
// Clocks hold such an agent as if it were a block.
struct Completion {
  std::uint64_t agent = 0;
  Time count = 0;

  static std::uint64_t agent_of(std::uint64_t block, std::uint32_t number) { return 1ULL << 56 | block << 16 | number; }
  Clock clock() const { return Clock::of_block(agent, count + 1); }
  bool is_known(const Knowledge* knowledge, unsigned lane) const {
    return knowledge != nullptr && knowledge->covers(lane, {agent}, count);
  }
  bool operator==(const Completion&) const = default;
};

// The clocks that strong writes have left at addresses, for later strong reads to pick up.
class Signals {
 public:
  struct Signal {
    Clock for_device;
    Clock for_block;
    std::uint64_t block = 0;
  };

  const Signal* find(std::uint64_t address) const;
  Signal& at(std::uint64_t address) { return signals_[address]; }
  bool empty() const { return signals_.empty(); }
  void clear() { signals_.clear(); }

 private:
  std::unordered_map<std::uint64_t, Signal> signals_;
};

class BlockOrder {
 public:
  // With `acts_as_one`, what some lanes of a warp acquire or release counts for all of them.
  void start(const engine::BlockInfo& block, unsigned warp_width, bool acts_as_one);

  Viewpoint viewpoint(std::uint32_t warp, engine::Space space = engine::Space::shared) const {
    const Warp& own = warps_[warp];
    return {block_,
            warp,
            now_,
            space == engine::Space::shared ? shared_barrier_ : global_barrier_,
            own.barrier,
            own.stores | stores_before_barrier_,
            own.knowledge.get(),
            barrier_,
            own.has_waited};
  }
  // Whether an access is ordered before something that the block has done.
  bool follows(const Thread& thread, Time time) const;
  const std::shared_ptr<const Knowledge>& knowledge(std::uint32_t warp) const { return warps_[warp].knowledge; }
  // The warp's own barriers since the block's last one.
  std::uint32_t warp_barriers(std::uint32_t warp) const {
    return warps_[warp].barrier > barrier_ ? warps_[warp].barriers : 0;
  }
  void stored(std::uint32_t warp, const Role& role) {
    warps_[warp].stores |= 1ULL << role.number % 64;
    stores_ |= warps_[warp].stores;
  }

  void waited(std::uint32_t warp) { warps_[warp].has_waited = true; }

  void block_barrier(bool orders_shared, bool orders_global);
  void partial_barrier(std::uint64_t arrived, std::uint64_t waited);
  void warp_barrier(const engine::WarpInfo& warp, LaneMask lanes);
  void fence(const engine::WarpInfo& warp, LaneMask lanes, engine::Order order, bool is_wide);
  void strong_access(const engine::Access& access, const Role& role, Signals& signals);
  // The two halves of a hand-over.
  Clock everything_before(std::uint32_t warp, LaneMask lanes);
  void acquire(const engine::WarpInfo& warp, LaneMask lanes, const Clock& acquired);

 private:
  struct Scoped {
    Clock block, device;  // What holds towards the threads of this block, and towards all threads.

    void join(const Scoped& other);
  };
  struct Warp {
    Time barrier = 0;
    std::uint32_t barriers = 0;
    std::uint64_t stores = 0;
    std::shared_ptr<const Knowledge> knowledge;
    Scoped released;  // By the last fences, for any later strong write to pass on.
    Scoped settled;   // The part of it that holds for lanes other than the `releasers`.
    LaneMask releasers = 0;
    bool has_waited = false;
    Scoped seen;  // By strong reads, for a later fence to acquire.
  };

  bool stands_for_warp(const engine::WarpInfo& warp, LaneMask lanes) const {
    return acts_as_one_ || (warp.live & ~lanes) == 0;
  }
  void learn(std::uint32_t warp, const Clock& acquired);
  void read_signal(const engine::Access& access, const Signals::Signal& signal, const Role& role);

  std::uint64_t block_ = 0;
  LaneMask all_lanes_ = 0;
  bool acts_as_one_ = false;
  Time now_ = 0, barrier_ = 0, shared_barrier_ = 0, global_barrier_ = 0;
  std::uint64_t stores_ = 0, stores_before_barrier_ = 0;
  bool has_clocks_ = false;  // Whether any have changed since the last barrier.
  std::vector<Warp> warps_;
};

}  // namespace stridescope::analysis::checks
