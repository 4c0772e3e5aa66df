// Accesses are logged by warp as they run, and checked later in batches.
//
// Shared memory: a block's log is checked at each barrier. Blocks and loop iterations repeat themselves, so a log whose
// fingerprint has been found clean before is dropped unread.
// Global memory: each SM has a log, and the logs are checked in SM order after each round. So the findings do not
// depend on the number of host threads.
#include "analysis/gpu/checks/race_checker.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "analysis/gpu/checks/async_checker.hpp"
#include "analysis/gpu/checks/global_shadows.hpp"
#include "analysis/gpu/checks/race_report.hpp"
#include "analysis/gpu/checks/word_owners.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using namespace checks;
using engine::Allocation;

constexpr std::size_t kLongestSharedLog = 512;
constexpr std::size_t kMostFingerprints = 1 << 16;

std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const unsigned __int128 product = static_cast<unsigned __int128>(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd1b54a32d192ed03);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

// Some allocations, or all of them.
class AllocationSet {
 public:
  explicit AllocationSet(std::optional<std::vector<const Allocation*>> members) : members_(std::move(members)) {}

  bool contains(const Allocation* allocation) const {
    return !members_ || std::ranges::find(*members_, allocation) != members_->end();
  }

 private:
  std::optional<std::vector<const Allocation*>> members_;
};

std::optional<std::vector<const Allocation*>> targets_of(const engine::Launch& launch,
                                                         const std::vector<engine::Origin>& origins) {
  std::vector<const Allocation*> targets;
  for (const engine::Origin& origin : origins) {
    std::uint64_t address = 0;
    if (origin.kind == engine::Origin::Kind::unknown) return std::nullopt;
    if (origin.kind == engine::Origin::Kind::variable) {
      address = launch.kernel->variables[origin.index].address;
    } else if (origin.index + sizeof address <= launch.arguments.size()) {
      std::memcpy(&address, &launch.arguments[origin.index], sizeof address);
    }
    const Allocation* const target = launch.memory->nearest(address);
    if (origin.kind == engine::Origin::Kind::parameter && address != 0 &&
        (target == nullptr || !target->holds(address, 0)))
      return std::nullopt;
    targets.push_back(target);
  }
  return targets;
}

struct alignas(64) Sm {
  std::vector<std::unique_ptr<BlockState>> blocks;
  AccessLog log;
};

// What all host threads use.
struct Common {
  explicit Common(const engine::Launch& launch_to_check)
      : launch(launch_to_check),
        facts(site_roles(*launch.kernel)),
        writable(engine::writable_allocations(launch)),
        plainly_accessed(targets_of(launch, facts->plain_origins)),
        sms(launch.sms),
        shadows(launch, *facts) {}

  const engine::Launch& launch;
  std::shared_ptr<const SiteRoles> facts;
  AllocationSet writable, plainly_accessed;
  std::vector<Sm> sms;
  GlobalShadows shadows;
  AccessLog ordered_log;  // Of accesses that already come in order: the second phase's, or all on one host thread.
  Signals signals;        // Only the second phase uses them.
};

class alignas(64) RaceObserver final : public engine::Observer {
 public:
  explicit RaceObserver(Common& common)
      : common_(common),
        roles_(common.facts->roles.data()),
        finder_(common.launch, *common.facts),
        is_asynchronous_(common.facts->is_asynchronous),
        in_clusters_(common.launch.cluster_size() > 1),
        async_(common.launch, *common.facts, seen_.conflicts) {}

  void begin_quantum(std::uint32_t sm, bool ordered_phase) override {
    const bool is_alone = common_.launch.threads <= 1;
    if (is_alone) common_.shadows.check(common_.ordered_log);  // While it is still in the host's cache.
    ordered_phase_ = ordered_phase;
    global_log_ =
        ordered_phase || is_alone ? &common_.ordered_log : &common_.sms[sm - sm % common_.launch.cluster_size()].log;
  }

  void block_started(const engine::BlockInfo& info) override {
    auto& blocks = common_.sms[info.sm].blocks;
    if (info.slot >= blocks.size()) blocks.resize(info.slot + 1);
    if (!blocks[info.slot]) blocks[info.slot] = std::move(spare_block_);
    if (!blocks[info.slot]) blocks[info.slot] = std::make_unique<BlockState>();
    BlockState& block = *blocks[info.slot];
    const unsigned width = common_.launch.kernel->warp_width;
    block.order.start(info, width, common_.facts->lanes_talk || width >= kLockStepWidth);
    if (is_asynchronous_ || in_clusters_) block.async = {.warps = std::vector<AsyncState::Warp>(info.warps)};
    block.had_partial_barrier = in_clusters_;
    block.copies.clear();
    block.ranges = CopyRanges(width);
    if (!block.signals.empty()) block.signals.clear();
  }

  void block_finished(const engine::BlockInfo& info, std::span<const std::uint64_t> /*instructions*/) override {
    if (in_clusters_) async_.block_finished(info, block_of(info));
    end_epoch(block_of(info));
    // The next block to start on this thread finds it in the host's cache.
    if (!spare_block_) spare_block_ = std::move(common_.sms[info.sm].blocks[info.slot]);
  }

  bool follows(const engine::Access& load) const override {
    const Role& role = roles_[load.site];
    if (load.space == engine::Space::global) return common_.writable.contains(load.allocation);
    return load.space == engine::Space::shared &&
           (!role.quiet_in_shared || is_strong(role.kind) || role.warp_wide ||
            common_.launch.kernel->has_partial_barriers || common_.facts->has_late_copy || in_clusters_);
  }

  void access(const engine::Access& access) override {
    const Role& role = roles_[access.site];
    if (role.copies && access.kind == engine::AccessKind::load) return read_source(access);
    if (access.space == engine::Space::shared) {
      BlockState& block = block_of(*access.warp->block);
      BlockState& owner = access.owner != nullptr ? block_of(*access.owner) : block;
      if (common_.facts->has_late_copy) track_copies(access, role, owner);
      if (role.warp_wide) block.order.warp_barrier(*access.warp, access.warp->live);
      if (is_asynchronous_ || in_clusters_) async_.access(access, block, owner);
      if (!role.quiet_in_shared || block.had_partial_barrier) log_shared(access, role, block, owner);
      if (is_strong(role.kind) || role.warp_wide) synchronise(access, role, block, owner.signals);
    } else if (access.space == engine::Space::global && common_.writable.contains(access.allocation)) {
      access_global(access, role);
    }
  }

  void async_access(const engine::AsyncAccess& access) override {
    BlockState &own = block_of(*access.warp->block), &owner = block_of(*access.owner);
    if (access.mbarrier_owner == nullptr) sources_.clear();
    for (const CopyRange& source : sources_) {
      global_log_->add_range(access, source.allocation, source.begin, source.end, own.order);
      own.ranges.add(source, {async_.party_of(*access.warp, access.lane, access.site), false,
                              AsyncChecker::current_phase(*access.mbarrier_owner, block_of(*access.mbarrier_owner),
                                                          access.mbarrier)});
    }
    sources_.clear();
    if (!common_.facts->early_accumulator_uses.empty()) seen_.products.insert(access.site);
    if (!async_.async_access(access, own, owner,
                             access.mbarrier_owner != nullptr ? &block_of(*access.mbarrier_owner) : nullptr))
      return;
    check_shared(owner);
    finder_.check(access, own.order.viewpoint(access.warp->index), owner.shadow->shadow);
  }

  void phase(const engine::PhaseEvent& event) override {
    BlockState& own = block_of(*event.warp->block);
    if (event.kind == engine::PhaseEvent::Kind::attach_copies)
      follow_copies(*event.warp, common_.launch.kernel->sites[event.site], own, &event);
    AsyncChecker::phase(event, own, block_of(*event.owner));
  }

  void fence(const engine::WarpInfo& warp, std::uint32_t site, LaneMask lanes) override {
    const engine::Site& code = common_.launch.kernel->sites[site];
    BlockState& block = block_of(*warp.block);
    if (!code.is_fence) {
      if (code.is(engine::SiteKind::commit_copies, engine::SiteKind::wait_for_copies))
        follow_copies(warp, code, block, nullptr);
      if (is_asynchronous_) async_.follow(warp, code, lanes, block);
    } else if (roles_[site].pairs_with_nothing) {
      seen_.idle_fences[site] += std::popcount(lanes);
    } else if (common_.facts->hands_over) {
      block.order.fence(warp, lanes, code.order,
                        code.scope > (in_clusters_ ? engine::Scope::block : engine::Scope::cluster));
    }
  }

  void warp_synchronised(const engine::WarpInfo& warp, std::uint32_t /*site*/, LaneMask lanes) override {
    block_of(*warp.block).order.warp_barrier(warp, lanes);
  }

  void barrier(const engine::BlockInfo& info, std::uint32_t site, std::uint64_t arrived,
               std::uint64_t waited) override {
    BlockState& block = block_of(info);
    const std::uint64_t all = low_bits(info.warps);
    if ((waited & all) == all) {
      const engine::Site& code = common_.launch.kernel->sites[site];
      // A barrier says nothing of what the cluster's other blocks do.
      code.orders_shared && !in_clusters_ ? end_epoch(block) : void(block.has_fingerprint = false);
      block.order.block_barrier(code.orders_shared, code.orders_global);
    } else {
      block.had_partial_barrier = true;
      block.order.partial_barrier(arrived & all, waited & all);
    }
  }

  void end_epoch(BlockState& block) {
    if (block.log.entries().empty() && !block.shadow) return;
    const bool is_whole = block.has_fingerprint && !block.shadow;
    if (block.has_writes && !(is_whole && clean_.contains(block.fingerprint))) {
      const std::uint64_t before = finder_.unordered_pairs();
      if (block.shadow || in_clusters_ || !owners_.keep_apart(block.log, *common_.facts)) check_shared(block);
      if (is_whole && finder_.unordered_pairs() == before && clean_.size() < kMostFingerprints) {
        clean_.insert(block.fingerprint);
      }
    }
    block.log.clear();
    if (is_asynchronous_) block.async.read = block.async.written = {};
    block.fingerprint = 0;
    block.has_writes = false;
    block.has_fingerprint = true;
    if (block.shadow) {
      block.shadow->shadow.clear();
      block.shadow->arena.release();
      spare_shadows_.push_back(std::move(block.shadow));
    }
  }

  bool may_have_missed_races() const { return finder_.may_have_missed_races(); }

  void add_to(Observations& all) const {
    for (const Conflicts* conflicts : {&finder_.conflicts(), &seen_.conflicts}) {
      for (const auto& [key, conflict] : *conflicts) add_conflict(all.conflicts, conflict);
    }
    for (const auto& [site, count] : seen_.idle_fences) all.idle_fences[site] += count;
    all.stored_lanes.resize(std::max(all.stored_lanes.size(), seen_.stored_lanes.size()));
    for (std::size_t i = 0; i < seen_.stored_lanes.size(); ++i) all.stored_lanes[i] += seen_.stored_lanes[i];
    all.wrote_to_host |= seen_.wrote_to_host;
    all.products.insert(seen_.products.begin(), seen_.products.end());
  }

 private:
  BlockState& block_of(const engine::BlockInfo& info) { return *common_.sms[info.sm].blocks[info.slot]; }

  void track_copies(const engine::Access& access, const Role& role, BlockState& block) {
    const unsigned width = common_.launch.kernel->warp_width;
    if (role.completes_later) block.copies.start(access, width);
    if (!role.copies && !role.unchecked) block.copies.check(access, width, seen_.conflicts);
  }

  // A bulk copy names its lane and its mbarrier only with its other end, which comes next.
  void read_source(const engine::Access& load) {
    if (load.space != engine::Space::global || !common_.writable.contains(load.allocation)) return;
    const Role& role = common_.facts->global_roles[load.site];
    if (role.warp_wide) return add_ranges(sources_, load);
    BlockState& block = block_of(*load.warp->block);
    global_log_->add(load, role, block.order);
    keep_ranges(load, block, std::nullopt);
  }

  void keep_ranges(const engine::Access& access, BlockState& block, const std::optional<Completion>& completion) {
    const Party party = async_.party_of(*access.warp, std::countr_zero(access.pattern->lanes), access.site);
    add_ranges(sources_, access);
    for (const CopyRange& range : sources_)
      block.ranges.add(range, {party, access.kind != engine::AccessKind::load, completion});
    sources_.clear();
  }

  void access_global(const engine::Access& access, const Role& role) {
    BlockState& block = block_of(*access.warp->block);
    if (role.warp_wide) block.order.warp_barrier(*access.warp, access.warp->live);
    if (common_.launch.kernel->sites[access.site].is(engine::SiteKind::bulk_copy)) {
      if (role.copies) keep_ranges(access, block, AsyncChecker::open_group(*access.warp, block));
    } else if (!block.ranges.empty() && !role.unchecked) {
      block.ranges.check(access, block.order.viewpoint(access.warp->index, access.space), seen_.conflicts);
    }
    if (!role.unchecked && (!is_strong(role.kind) || common_.plainly_accessed.contains(access.allocation))) {
      log(access, role, block, *global_log_);
    }
    seen_.wrote_to_host |= writes(role.kind) && access.allocation->kind != engine::MemoryKind::device;
    if ((is_strong(role.kind) && ordered_phase_) || role.warp_wide) synchronise(access, role, block, common_.signals);
  }

  void follow_copies(const engine::WarpInfo& warp, const engine::Site& site, BlockState& block,
                     const engine::PhaseEvent* hand_over) {
    block.ranges.follow(site, block.order.viewpoint(warp.index),
                        hand_over != nullptr
                            ? std::optional(AsyncChecker::current_phase(*hand_over->owner, block, hand_over->address))
                            : std::nullopt);
    // A copy may write at any time up to its wait, so it is logged at both ends.
    block.copies.follow(warp, site, [&](const engine::Access& store) {
      hand_over != nullptr ? async_.attach(store, *hand_over, block)
                           : log_shared(store, roles_[store.site], block, block);
    });
  }

  // Into the log of the block whose memory it is.
  void log_shared(const engine::Access& access, const Role& role, BlockState& own, BlockState& block) {
    if (role.unchecked) return;
    const std::uint32_t warp = access.warp->index;
    log(access, role, own, block.log);
    block.has_writes |= writes(role.kind);
    block.has_fingerprint &= !in_clusters_ && own.order.knowledge(warp) == nullptr;
    // A sum, since it must not matter how the warps' turns fell.
    const std::uint64_t who = std::uint64_t{own.order.warp_barriers(warp)} << 40 | std::uint64_t{warp} << 32;
    block.fingerprint += mix(mix(who | access.site, access.base), fingerprint_of(*access.pattern));
    if (block.log.entries().size() >= kLongestSharedLog &&
        (block.shadow || !block.has_fingerprint || block.log.entries().size() >= 16 * kLongestSharedLog)) {
      check_shared(block);
    }
  }

  void log(const engine::Access& access, const Role& role, BlockState& block, AccessLog& into) {
    into.add(access, role, block.order);
    if (role.plain_store || role.copies) block.order.stored(access.warp->index, role);
    if (role.kind != Kind::write) return;
    if (role.number >= seen_.stored_lanes.size()) seen_.stored_lanes.resize(role.number + 1);
    seen_.stored_lanes[role.number] += std::popcount(access.pattern->lanes);
  }

  void synchronise(const engine::Access& access, const Role& role, BlockState& block, Signals& signals) const {
    if (role.waits && !role.is_mbarrier) block.order.waited(access.warp->index);
    if (role.warp_wide) {
      block.order.warp_barrier(*access.warp, access.warp->live);
    } else if (common_.facts->hands_over && !role.is_mbarrier) {
      block.order.strong_access(access, role, signals);
    }
  }

  std::uint64_t fingerprint_of(const memory::LanePattern& pattern) {
    auto& [id, fingerprint] = patterns_[pattern.id % patterns_.size()];
    if (id == pattern.id) return fingerprint;
    id = pattern.id;
    using Shape = memory::LanePattern::Shape;
    const bool strided = pattern.shape == Shape::strided;
    fingerprint = mix(pattern.lanes, strided ? static_cast<std::uint64_t>(pattern.stride) : 0);
    if (strided || pattern.shape == Shape::uniform) return fingerprint;
    for (unsigned lane = 0; lane < common_.launch.kernel->warp_width; lane += 2) {
      fingerprint += mix(static_cast<std::uint64_t>(pattern.offsets[lane]) << 8 | lane,
                         static_cast<std::uint64_t>(pattern.offsets[lane + 1]));
    }
    return fingerprint;
  }

  void check_shared(BlockState& block) {
    if (!block.shadow) {
      if (spare_shadows_.empty()) spare_shadows_.push_back(std::make_unique<SharedShadow>());
      block.shadow = std::move(spare_shadows_.back());
      spare_shadows_.pop_back();
    }
    for (const AccessLog::Entry& entry : block.log.entries()) finder_.check(block.log, entry, block.shadow->shadow);
    block.log.clear();
  }

  Common& common_;
  const Role* roles_;
  bool ordered_phase_ = false;
  AccessLog* global_log_ = &common_.ordered_log;
  ConflictFinder finder_;
  bool is_asynchronous_, in_clusters_;
  WordOwners owners_;
  std::vector<CopyRange> sources_;                                       // Of the copy in hand.
  std::array<std::pair<std::uint64_t, std::uint64_t>, 128> patterns_{};  // Fingerprints by id.
  std::unordered_set<std::uint64_t> clean_;
  std::unique_ptr<BlockState> spare_block_;
  std::vector<std::unique_ptr<SharedShadow>> spare_shadows_;
  Observations seen_;
  AsyncChecker async_;
};

}  // namespace

struct RaceChecker::State {
  explicit State(const engine::Launch& launch) : common(launch) {}

  Common common;
  std::vector<std::unique_ptr<RaceObserver>> observers;
  std::vector<AccessLog> ended;  // The logs of the round before, in order.
  std::size_t ended_count = 0;
};

RaceChecker::RaceChecker(const engine::Launch& launch) : state_(std::make_unique<State>(launch)) {
  state_->observers.resize(std::max(launch.threads, 1U));
}

RaceChecker::~RaceChecker() = default;

engine::Observer& RaceChecker::observer(unsigned thread) {
  std::unique_ptr<RaceObserver>& observer = state_->observers[thread];
  if (!observer) observer = std::make_unique<RaceObserver>(state_->common);
  return *observer;
}

void RaceChecker::round_ended() {
  const auto hand_over = [&](AccessLog& log) {
    if (log.entries().empty()) return;
    if (state_->ended_count == state_->ended.size()) state_->ended.emplace_back();
    std::swap(log, state_->ended[state_->ended_count++]);
  };
  if (state_->common.launch.threads > 1) {
    for (Sm& sm : state_->common.sms) hand_over(sm.log);
  }
  hand_over(state_->common.ordered_log);
}

void RaceChecker::catch_up() {
  for (AccessLog& log : std::span(state_->ended).first(std::exchange(state_->ended_count, 0))) {
    state_->common.shadows.check(log);
  }
}

std::vector<profile::Fault> RaceChecker::faults(const ArrayNames& names) {
  // A launch that ended in a trap or a deadlock has left some logs unread.
  round_ended();
  catch_up();
  observer(0);
  for (Sm& sm : state_->common.sms) {
    for (const std::unique_ptr<BlockState>& block : sm.blocks) {
      if (block) state_->observers[0]->end_epoch(*block);
    }
  }

  Observations all{.conflicts = state_->common.shadows.conflicts()};
  for (const std::unique_ptr<RaceObserver>& observer : state_->observers) {
    if (observer) observer->add_to(all);
  }
  return report_races(state_->common.launch, *state_->common.facts, all, names);
}

bool RaceChecker::may_have_missed_races() const {
  return state_->common.shadows.may_have_missed_races() ||
         std::ranges::any_of(state_->observers, [](const auto& some) { return some && some->may_have_missed_races(); });
}

}  // namespace stridescope::analysis
