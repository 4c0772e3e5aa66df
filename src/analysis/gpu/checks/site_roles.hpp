// What the race checker learns about a kernel's instructions by reading its code, once for all launches.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "engine/kernel.hpp"

namespace stridescope::analysis::checks {

// The memory model's strong accesses are the atomic, volatile and ordered ones.
enum class Kind : std::uint8_t { write, read, strong_write, strong_read };
inline constexpr unsigned kKinds = 4;

constexpr bool writes(Kind kind) { return kind == Kind::write || kind == Kind::strong_write; }
constexpr bool is_strong(Kind kind) { return kind == Kind::strong_write || kind == Kind::strong_read; }

struct Role {
  std::uint32_t number = 0;  // Among the kernel's accesses.
  Kind kind = Kind::read;
  bool block_scope = false, cluster_scope = false;
  bool is_mbarrier = false;      // What it orders comes as events of its own.
  bool read_only = false;        // A load through the cache that does not see the launch's stores.
  bool unchecked = false;        // A load that the compiler may have taken out of its condition.
  bool quiet_in_shared = false;  // Nothing that conflicts with it can run between the same two barriers.
  bool copies = false;           // An asynchronous copy, whose `kind` is that of its store.
  bool completes_later = false;  // Such a copy that lasts until its thread waits for it.
  bool warp_wide = false;        // A matrix load or store or a bulk copy, for which the warp's lanes meet.

  bool observes = false;  // A strong read whose value is used.
  bool acquires = false, releases = false;
  bool conditional = false;     // An atomic that writes only after a comparison: cas, min or max.
  std::uint16_t operation = 0;  // A bit for its AtomicOperation.
  // Of a plain load: it guesses what such an atomic will find at its own address, or perhaps for these operations.
  bool guesses = false;
  std::uint16_t may_guess = 0;
  bool is_guessed = false;   // Of such an atomic: some load may do that for it.
  bool waits = false;        // A strong read that may be a wait for a signal.
  bool payload = false;      // A volatile load whose value decides nothing, so that it is data and no signal.
  bool passes_data = false;  // The same, or its value is also stored.
  bool is_compared = false;  // Such data that is only compared. Against stores of a constant it is a flag after all.
  bool stores_constant = false;
  bool updates = false;      // A volatile load whose value goes back to its address.
  bool plain_store = false;  // A store, as opposed to an atomic.

  bool pairs_with_nothing = false;  // A fence with no strong read before it and no strong write after it.
};

struct SiteRoles {
  std::vector<Role> roles;              // For each site.
  std::vector<Role> global_roles;       // The same in global memory, where a copy to shared memory reads.
  std::vector<std::uint32_t> accesses;  // The site for each Role::number.
  // Where the global accesses point that could race with a strong access of device scope.
  std::vector<engine::Origin> plain_origins;
  std::vector<engine::Origin> scattered_origins;  // Of the global stores whose address comes from data.
  bool hands_over = false;                        // Whether a thread can release to another.
  bool orders_some_threads = false;  // It can order some threads of a block, or some blocks, and not the others.
  bool narrow_scopes = false, has_late_copy = false;
  bool has_barrier = false, has_fence = false, has_idle_fence = false, waits_for_signal = false;
  bool has_local_barrier = false;  // One that does not order global memory.
  bool passes_volatile_data = false;
  bool lanes_talk = false;  // Through votes and shuffles, after which programs rely on what the other lanes waited for.
  bool is_asynchronous = false, reads_asynchronously = false;  // With bulk copies, wgmma, mbarriers or clusters.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> early_accumulator_uses;  // A wgmma, and a use before its wait.
};

std::shared_ptr<const SiteRoles> site_roles(const engine::Kernel& kernel);

}  // namespace stridescope::analysis::checks
