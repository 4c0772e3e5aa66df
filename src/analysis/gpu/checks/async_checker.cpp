#include "analysis/gpu/checks/async_checker.hpp"

#include <algorithm>
#include <bit>

namespace stridescope::analysis::checks {
namespace {

using engine::AccessKind;
using engine::PhaseEvent;
using engine::SiteKind;
using Cause = Conflict::Cause;

// A block's agents are its mbarriers, by address, and then these.
constexpr std::uint32_t kFirstProductAgent = 0xFF00, kFirstCopyAgent = 0xFF40, kWarpgroupWarps = 4;

std::uint64_t agent_of_products(const engine::WarpInfo& warp) {
  return Completion::agent_of(warp.block->index, kFirstProductAgent + warp.index / kWarpgroupWarps);
}
std::uint64_t agent_of_copies(const engine::WarpInfo& warp) {
  return Completion::agent_of(warp.block->index, kFirstCopyAgent + warp.index);
}

unsigned first_of(LaneMask lanes) { return static_cast<unsigned>(std::countr_zero(lanes)); }

// An access to a neighbour's shared memory, which the life of that block does not cover.
Conflict conflict_with_host(const AsyncState::Guest& guest, const engine::BlockInfo& host, Cause cause) {
  return {{guest.party.site, {host.index, 0}}, guest.party, Conflict::Reach::blocks, cause, nullptr, guest.address, 1};
}

}  // namespace

Completion AsyncChecker::current_phase(const engine::BlockInfo& info, BlockState& block, std::uint32_t address) {
  return {Completion::agent_of(info.index, address / 8 & 0xFFFF), block.async.phases[address].count};
}

Completion AsyncChecker::open_group(const engine::WarpInfo& warp, const BlockState& block) {
  return {agent_of_copies(warp), block.async.warps[warp.index].copy_groups};
}

Party AsyncChecker::party_of(const engine::WarpInfo& warp, unsigned lane, std::uint32_t site) const {
  return {site, {warp.block->index, warp.index * launch_.kernel->warp_width + lane}};
}

// A block exists from a moment that its neighbours can only learn of through a barrier.
void AsyncChecker::note_guest(const engine::WarpInfo& warp, const AsyncState::Guest& guest, const BlockState& own,
                              const engine::BlockInfo& host, BlockState& owner) {
  if (!owner.async.guests.insert_or_assign({warp.block->index, warp.index, guest.party.site}, guest).second) return;
  for (std::uint32_t thread = 0; thread < launch_.block.count(); ++thread) {
    if (own.order.follows({host.index, thread / launch_.kernel->warp_width, thread % launch_.kernel->warp_width}, 0))
      return;
  }
  add_conflict(conflicts_, conflict_with_host(guest, host, Cause::neighbour_unstarted));
}

void AsyncChecker::block_finished(const engine::BlockInfo& info, const BlockState& block) {
  for (const auto& [key, guest] : block.async.guests) {
    if (!block.order.follows(guest.thread, guest.time))
      add_conflict(conflicts_, conflict_with_host(guest, info, Cause::neighbour_exited));
  }
}

void AsyncChecker::access(const engine::Access& access, const BlockState& own, BlockState& owner) {
  const Role& role = facts_.roles[access.site];
  const Viewpoint from = own.order.viewpoint(access.warp->index);
  const unsigned lane = first_of(access.pattern->lanes);
  const Party party = party_of(*access.warp, lane, access.site);
  if (access.owner != nullptr)
    note_guest(*access.warp, {party, access.base, {from.block, from.warp, lane}, from.now}, own, *access.owner, owner);
  if (role.is_mbarrier || role.unchecked) return;

  footprint_.clear();
  footprint_.add(access);
  AsyncState::Parts& parts = writes(role.kind) ? owner.async.written : owner.async.read;
  for (const engine::SharedPiece& piece : footprint_.pieces()) parts[piece.index % parts.size()] = true;
  // A wait for its group is all that a wgmma needs of a cp.async.
  if (writes(role.kind) && !role.copies && facts_.reads_asynchronously && access.owner == nullptr)
    owner.async.uses.note_store(footprint_.pieces(), party, from);
  if (from.extra == nullptr || from.extra->groups.empty())
    return owner.async.uses.check(footprint_.pieces(), writes(role.kind), {party, from.extra, lane}, conflicts_);
  for (const unsigned each : SetBits(access.pattern->lanes)) {
    footprint_.clear();
    footprint_.add(access.address(each), access.width);
    owner.async.uses.check(footprint_.pieces(), writes(role.kind),
                           {party_of(*access.warp, each, access.site), from.extra, each}, conflicts_);
  }
}

bool AsyncChecker::async_access(const engine::AsyncAccess& access, BlockState& own, BlockState& owner,
                                BlockState* mbarrier_owner) {
  const engine::WarpInfo& warp = *access.warp;
  const bool is_product = launch_.kernel->sites[access.site].is(SiteKind::warpgroup_product),
             is_write = access.kind != AccessKind::load;
  if (is_product) own.order.warp_barrier(warp, warp.live);
  AsyncUses::Work work{party_of(warp, access.lane, access.site)};
  const AsyncState::Warp& groups = own.async.warps[warp.index];
  if (mbarrier_owner != nullptr) {
    work.end = current_phase(*access.mbarrier_owner, *mbarrier_owner, access.mbarrier);
    work.cause =
        !is_write ? Cause::unfinished_store : (access.is_expected ? Cause::missing_phase : Cause::short_byte_count);
  } else {
    work.end = is_product ? Completion{agent_of_products(warp), groups.product_groups} : open_group(warp, own);
    work.cause = is_product ? Cause::unfinished_product : Cause::unfinished_store;
  }
  const std::uint64_t address =
      std::uint64_t{access.pieces[0].index} * engine::SharedPiece::kBytes + 4ULL * first_of(access.pieces[0].words);
  if (&own != &owner)
    note_guest(warp, {work.party, address, {work.end.agent}, work.end.count}, own, *access.owner, owner);

  AsyncUses& uses = owner.async.uses;
  // Reductions need no order among themselves.
  if (access.kind != AccessKind::atomic)
    uses.check(access.pieces, is_write, {work.party, own.order.knowledge(warp.index).get(), access.lane}, conflicts_);
  owner.copies.check(access, launch_.kernel->warp_width, conflicts_);
  if (!is_write) uses.check_fenced(access.pieces, work.party, conflicts_);
  is_write ? uses.add_write(access.pieces, work) : uses.add_read(access.pieces, work);
  return std::ranges::any_of(access.pieces, [&](const engine::SharedPiece& piece) {
    const std::size_t part = piece.index % owner.async.read.size();
    return owner.async.written[part] || (is_write && owner.async.read[part]);
  });
}

// A wait learns of the phases that have completed, and of nothing that has arrived since.
void AsyncChecker::phase(const PhaseEvent& event, BlockState& own, BlockState& owner) {
  const Completion current = current_phase(*event.owner, owner, event.address);
  AsyncState::Phases& phases = owner.async.phases[event.address];
  if (event.kind == PhaseEvent::Kind::pass) {
    own.order.waited(event.warp->index);
    return own.order.acquire(*event.warp, event.lanes, phases.completed);
  }
  if (event.lanes != 0) phases.arrived.join(own.order.everything_before(event.warp->index, event.lanes));
  if (!event.completes) return;
  phases.arrived.join(current.clock());
  phases.completed = phases.arrived;
  ++phases.count;
}

void AsyncChecker::attach(const engine::Access& store, const PhaseEvent& event, BlockState& block) {
  const Completion end = current_phase(*event.owner, block, event.address);
  footprint_.clear();
  footprint_.add(store);
  block.async.uses.add_write(footprint_.pieces(), {party_of(*event.warp, first_of(store.pattern->lanes), store.site),
                                                   end, Cause::missing_phase});
  block.async.warps[event.warp->index].handed_over.join(end.clock());
}

void AsyncChecker::follow(const engine::WarpInfo& warp, const engine::Site& site, LaneMask lanes,
                          BlockState& block) const {
  AsyncState::Warp& own = block.async.warps[warp.index];
  const auto finish = [&](std::uint64_t agent, Time groups) {
    block.order.acquire(warp, lanes,
                        Clock::of_block(agent, groups - std::min(groups, site.pending_groups.value_or(0))));
  };
  switch (site.kind) {
    case SiteKind::commit_products: ++own.product_groups; break;
    case SiteKind::commit_bulk_copies: ++own.copy_groups; break;
    case SiteKind::wait_for_products: return finish(agent_of_products(warp), own.product_groups);
    case SiteKind::wait_for_bulk_copies: return finish(agent_of_copies(warp), own.copy_groups);
    case SiteKind::wait_for_copies: return block.order.acquire(warp, lanes, own.handed_over);
    case SiteKind::proxy_fence:
      return block.async.uses.proxy_fence(block.order.viewpoint(warp.index), first_of(lanes),
                                          launch_.kernel->warp_width);
    default: break;
  }
}

}  // namespace stridescope::analysis::checks
