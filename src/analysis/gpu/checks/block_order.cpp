#include "analysis/gpu/checks/block_order.hpp"

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

Knowledge copy_of(const std::shared_ptr<const Knowledge>& knowledge) { return knowledge ? *knowledge : Knowledge(); }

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

void BlockOrder::start(const engine::BlockInfo& block, unsigned warp_width) {
  block_ = block.index;
  all_lanes_ = low_bits(warp_width);
  now_ = barrier_ = 0;
  stores_ = stores_before_barrier_ = 0;
  has_clocks_ = false;
  warps_.clear();
  warps_.resize(block.warps);
}

void BlockOrder::block_barrier() {
  barrier_ = ++now_;
  stores_before_barrier_ = stores_;
  if (!has_clocks_) return;
  has_clocks_ = false;

  Knowledge common;
  Scoped released, seen;
  for (const Warp& warp : warps_) {
    if (warp.knowledge) {
      common.acquired.join(warp.knowledge->acquired);
      common.unfenced.join(warp.knowledge->unfenced);
    }
    released.join(warp.released);
    seen.join(warp.seen);
  }
  const bool knows_more = !common.acquired.empty() || !common.unfenced.empty();
  const auto knowledge = knows_more ? std::make_shared<const Knowledge>(std::move(common)) : nullptr;
  for (Warp& warp : warps_) {
    warp.knowledge = knowledge;
    warp.released = released;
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
    warps_[warp].released = released;
    warps_[warp].seen = seen;
  }
}

void BlockOrder::warp_barrier(const engine::WarpInfo& info, LaneMask lanes) {
  Warp& warp = warps_[info.index];
  if ((info.live & ~lanes) == 0) {
    warp.barriers = warp_barriers(info.index) + 1;
    warp.barrier = ++now_;
    return;
  }
  Knowledge knowledge = copy_of(warp.knowledge);
  Clock clock = Clock::of_lanes(block_, info.index, lanes, ++now_);
  for (Knowledge::Group& group : knowledge.groups) {
    if ((group.lanes & lanes) != 0) clock.join(group.clock);
    group.lanes &= ~lanes;
  }
  std::erase_if(knowledge.groups, [](const Knowledge::Group& group) { return group.lanes == 0; });
  knowledge.groups.push_back({lanes, std::move(clock)});
  warp.knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

void BlockOrder::fence(std::uint32_t index, LaneMask lanes, const engine::Site& site) {
  Warp& warp = warps_[index];
  const bool wide = site.scope != engine::Scope::block;
  if (site.order != engine::Order::release) {
    learn(index, warp.seen.block);
    if (wide) learn(index, warp.seen.device);
  }
  if (site.order != engine::Order::acquire) {
    const Clock before = everything_before(index, lanes);
    warp.released.block.join(before);
    if (wide) warp.released.device.join(before);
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
      if (const Signals::Signal* signal = signals.find(access.address(lane))) read_signal(warp, *signal, role);
    }
  }

  const LaneMask wrote = access.kind == engine::AccessKind::store ? access.pattern->lanes : access.wrote;
  if (access.kind == engine::AccessKind::load || wrote == 0) return;
  Scoped released = warps_[warp].released;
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
    if (!role.block_scope && access.space == engine::Space::global) signal.for_device.join(released.device);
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

void BlockOrder::read_signal(std::uint32_t index, const Signals::Signal& signal, const Role& role) {
  const Scoped offered{signal.block == block_ ? signal.for_block : Clock(),
                       role.block_scope ? Clock() : signal.for_device};
  if (role.acquires) {
    learn(index, offered.block);
    learn(index, offered.device);
    return;
  }
  Warp& warp = warps_[index];
  const bool new_in_block = warp.seen.block.join(offered.block);
  if (!warp.seen.device.join(offered.device) && !new_in_block) return;
  Knowledge knowledge = copy_of(warp.knowledge);
  knowledge.unfenced.join(offered.block);
  knowledge.unfenced.join(offered.device);
  warp.knowledge = std::make_shared<const Knowledge>(std::move(knowledge));
  has_clocks_ = true;
}

}  // namespace stridescope::analysis::checks
