// Follows bulk copies, wgmma, mbarriers and clusters for one host thread of the race checker. Each function takes the
// state of the block that acts, and of the one whose shared memory it is.
#pragma once

#include "analysis/gpu/checks/block_state.hpp"
#include "engine/shared_footprint.hpp"

namespace stridescope::analysis::checks {

class AsyncChecker {
 public:
  AsyncChecker(const engine::Launch& launch, const SiteRoles& facts, Conflicts& conflicts)
      : launch_(launch), facts_(facts), conflicts_(conflicts) {}

  void access(const engine::Access& access, const BlockState& own, BlockState& owner);
  // Returns whether the owner's log or shadow may hold an ordinary access that conflicts with it.
  bool async_access(const engine::AsyncAccess& access, BlockState& own, BlockState& owner, BlockState* mbarrier_owner);
  static void phase(const engine::PhaseEvent& event, BlockState& own, BlockState& owner);
  // The store of a cp.async, which now lasts until the event's phase completes.
  void attach(const engine::Access& store, const engine::PhaseEvent& event, BlockState& block);
  // A commit, a wait for groups, or a proxy fence.
  void follow(const engine::WarpInfo& warp, const engine::Site& site, LaneMask lanes, BlockState& block) const;
  void block_finished(const engine::BlockInfo& info, const BlockState& block);

  // The ends of the phase that an mbarrier is in, and of the bulk copies that a warp has yet to commit.
  static Completion current_phase(const engine::BlockInfo& info, BlockState& block, std::uint32_t address);
  static Completion open_group(const engine::WarpInfo& warp, const BlockState& block);
  Party party_of(const engine::WarpInfo& warp, unsigned lane, std::uint32_t site) const;

 private:
  void note_guest(const engine::WarpInfo& warp, const AsyncState::Guest& guest, const BlockState& own,
                  const engine::BlockInfo& host, BlockState& owner);

  const engine::Launch& launch_;
  const SiteRoles& facts_;
  Conflicts& conflicts_;
  engine::SharedFootprint footprint_;
};

}  // namespace stridescope::analysis::checks
