#include "analysis/gpu/checks/block_order.hpp"

#include <algorithm>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

Knowledge copy_of(const std::shared_ptr<const Knowledge>& knowledge) { return knowledge ? *knowledge : Knowledge(); }

Clock acquired_by_any_lane(const Knowledge& knowledge) {
  Clock clock = knowledge.acquired;
  for (const Knowledge::Group& group : knowledge.groups) {
    if (group.has_acquired) clock.join(group.clock);
  }
  return clock;
}

}  // namespace

bool Knowledge::covers(unsigned lane, const Thread& thread, Time time) const {
  for (const Group& group : groups) {
    if ((group.lanes >> lane & 1) != 0 && group.clock.covers(thread, time)) return true;
  }
  return acquired.covers(thread, time);
}

const Signals::Signal* Signals::find(std::uint64_t address) const {
  const auto found = signals_.find(address);
  return found == signals_.end() ? nullptr : &found->second;
}

void BlockOrder::Scoped::join(const Scoped& other) {
  block.join(other.block);
  device.join(other.device);
}

void BlockOrder::start(const engine::BlockInfo& block, unsigned warp_width, bool acts_as_one) {
  acts_as_one_ = acts_as_one;
  block_ = block.index;
  all_lanes_ = low_bits(warp_width);
  now_ = barrier_ = shared_barrier_ = global_barrier_ = 0;
  stores_ = stores_before_barrier_ = 0;
  has_clocks_ = false;
  warps_.clear();
  warps_.resize(block.warps);
}

bool BlockOrder::follows(const Thread& thread, Time time) const {
  return std::ranges::any_of(warps_, [&](const Warp& warp) {
    return warp.knowledge && (warp.knowledge->acquired.covers(thread, time) ||
                              std::ranges::any_of(warp.knowledge->groups, [&](const Knowledge::Group& group) {
                                return group.clock.covers(thread, time);
                              }));
  });
}

void BlockOrder::block_barrier(bool orders_shared, bool orders_global) {
  barrier_ = ++now_;
  if (orders_shared) shared_barrier_ = barrier_;
  if (orders_global) global_barrier_ = barrier_;
  for (Warp& warp : warps_) warp.has_waited = false;
  stores_before_barrier_ = stores_;
  if (!has_clocks_) return;
  has_clocks_ = false;

  Knowledge common;
  Scoped released, seen;
  for (const Warp& warp : warps_) {
    if (warp.knowledge) {
      common.acquired.join(acquired_by_any_lane(*warp.knowledge));
      common.unfenced.join(warp.knowledge->unfenced);
    }
    released.join(warp.released);
    seen.join(warp.seen);
  }
  if (!orders_global) common.acquired.join(released.device);
  const bool knows_more = !common.acquired.empty() || !common.unfenced.empty();
  const auto knowledge = knows_more ? std::make_shared<const Knowledge>(std::move(common)) : nullptr;
  for (Warp& warp : warps_) {
    warp.knowledge = knowledge;
    warp.released = warp.settled = released;
    warp.releasers = 0;
    warp.seen = seen;
  }
}

void BlockOrder::partial_barrier(std::uint64_t arrived, std::uint64_t waited) {
  Clock before;
  Scoped released, seen;
  for (unsigned warp : SetBits(arrived | waited)) {
    before.join(everything_before(warp, all_lanes_));
    released.join(warps_[warp].released);
    seen.join(warps_[warp].seen);
  }
  for (unsigned warp : SetBits(waited)) {
    learn(warp, before);
    warps_[warp].released = warps_[warp].settled = released;
    warps_[warp].seen = seen;
  }
}

void BlockOrder::warp_barrier(const engine::WarpInfo& info, LaneMask lanes) {
  Warp& warp = warps_[info.index];
  if ((info.live & ~lanes) == 0) {
    warp.barriers = warp_barriers(info.index) + 1;
    warp.barrier = ++now_;
    if (std::exchange(warp.releasers, 0) != 0) warp.settled = warp.released;
    if (warp.knowledge && !warp.knowledge->groups.empty()) learn(info.index, acquired_by_any_lane(*warp.knowledge));
    return;
  }
  if ((warp.releasers & lanes) != 0) warp.releasers |= lanes;
  bool has_acquired = false;
  Knowledge knowledge = copy_of(warp.knowledge);
  Clock clock = Clock::of_lanes(block_, info.index, lanes, ++now_);
  for (Knowledge::Group& group : knowledge.groups) {
    if ((group.lanes & lanes) != 0) clock.join(group.clock);
    has_acquired |= (group.lanes & lanes) != 0 && group.has_acquired;
    group.lanes &= ~lanes;
  }
  std::erase_if(knowledge.groups, [](const Knowledge::Group& group) { return group.lanes == 0; });
  knowledge.groups.push_back({lanes, std::move(clock), has_acquired});
  warp.knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

void BlockOrder::fence(const engine::WarpInfo& info, LaneMask lanes, engine::Order order, bool is_wide) {
  Warp& warp = warps_[info.index];
  if (order != engine::Order::release) {
    acquire(info, lanes, warp.seen.block);
    if (is_wide) acquire(info, lanes, warp.seen.device);
  }
  if (order != engine::Order::acquire) {
    const Clock before = everything_before(info.index, lanes);
    warp.released.block.join(before);
    if (is_wide) warp.released.device.join(before);
    warp.releasers |= lanes;
    if (stands_for_warp(info, lanes)) warp.settled = warp.released;
  }
  has_clocks_ = true;
}

void BlockOrder::strong_access(const engine::Access& access, const Role& role, Signals& signals) {
  const std::uint32_t warp = access.warp->index;
  const auto each_address = [&](LaneMask lanes) {
    return SetBits(access.pattern->shape == memory::LanePattern::Shape::uniform ? lanes & -lanes : lanes);
  };
  if (role.observes && !signals.empty()) {
    for (unsigned lane : each_address(access.pattern->lanes)) {
      if (const Signals::Signal* signal = signals.find(access.address(lane))) read_signal(access, *signal, role);
    }
  }

  const LaneMask wrote = access.kind == engine::AccessKind::store ? access.pattern->lanes : access.wrote;
  if (access.kind == engine::AccessKind::load || wrote == 0) return;
  Scoped released = (wrote & warps_[warp].releasers) != 0 ? warps_[warp].released : warps_[warp].settled;
  if (role.releases) {
    const Clock before = everything_before(warp, wrote);
    released.join({before, before});
  }
  if (released.block.empty()) return;
  for (unsigned lane : each_address(wrote)) {
    Signals::Signal& signal = signals.at(access.address(lane));
    if (signal.block != block_) signal.for_block = {};
    signal.block = block_;
    signal.for_block.join(released.block);
    if (!role.block_scope) signal.for_device.join(released.device);
  }
}

Clock BlockOrder::everything_before(std::uint32_t index, LaneMask lanes) {
  const Warp& warp = warps_[index];
  Clock clock = Clock::of_lanes(block_, index, lanes, ++now_);
  if (warp.barrier > barrier_) clock.join(Clock::of_lanes(block_, index, all_lanes_, warp.barrier));
  clock.join(Clock::of_block(block_, barrier_));
  if (warp.knowledge) {
    for (const Knowledge::Group& group : warp.knowledge->groups) {
      if ((group.lanes & lanes) != 0) clock.join(group.clock);
    }
    clock.join(warp.knowledge->acquired);
  }
  return clock;
}

void BlockOrder::learn(std::uint32_t warp, const Clock& acquired) {
  if (acquired.empty()) return;
  Knowledge knowledge = copy_of(warps_[warp].knowledge);
  if (!knowledge.acquired.join(acquired)) return;
  warps_[warp].knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

void BlockOrder::acquire(const engine::WarpInfo& info, LaneMask lanes, const Clock& acquired) {
  if (acquired.empty() || stands_for_warp(info, lanes)) return learn(info.index, acquired);
  Knowledge knowledge = copy_of(warps_[info.index].knowledge);
  std::vector<Knowledge::Group> learners;
  for (Knowledge::Group& group : knowledge.groups) {
    Knowledge::Group part{group.lanes & lanes, group.clock, true};
    lanes &= ~group.lanes;
    if (part.lanes == 0 || !part.clock.join(acquired)) continue;
    group.lanes &= ~part.lanes;
    learners.push_back(std::move(part));
  }
  if (lanes != 0) learners.push_back({lanes, acquired, true});
  if (learners.empty()) return;
  std::erase_if(knowledge.groups, [](const Knowledge::Group& group) { return group.lanes == 0; });
  knowledge.groups.insert(knowledge.groups.end(), learners.begin(), learners.end());
  warps_[info.index].knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

void BlockOrder::read_signal(const engine::Access& access, const Signals::Signal& signal, const Role& role) {
  const Scoped offered{signal.block == block_ ? signal.for_block : Clock(),
                       role.block_scope ? Clock() : signal.for_device};
  if (role.acquires) {
    acquire(*access.warp, access.pattern->lanes, offered.block);
    acquire(*access.warp, access.pattern->lanes, offered.device);
    return;
  }
  Warp& warp = warps_[access.warp->index];
  const bool new_in_block = warp.seen.block.join(offered.block);
  if (!warp.seen.device.join(offered.device) && !new_in_block) return;
  Knowledge knowledge = copy_of(warp.knowledge);
  knowledge.unfenced.join(offered.block);
  knowledge.unfenced.join(offered.device);
  warp.knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

}  // namespace stridescope::analysis::checks
