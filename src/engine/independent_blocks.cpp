#include "engine/independent_blocks.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <set>

#include "engine/instructions/atomic.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/floating_point_mode.hpp"
#include "engine/interpret/sm_runner.hpp"

namespace stridescope::engine {
namespace {

constexpr std::uint64_t kTurn = 1 << 16, kShortTurn = 1 << 12;  // In warp instructions.
constexpr std::size_t kLeastParallelReductions = 256;

bool may_be_global(const Launch& launch, Space space, const Origin& origin) {
  if (space != Space::global && space != Space::generic) return false;
  if (origin.kind == Origin::Kind::parameter) return pointer_argument(launch, origin.index) != 0;
  return origin.kind == Origin::Kind::unknown || launch.kernel->variables[origin.index].space == Space::global;
}

bool is_ordered(const CodeBlock& block) { return block.gate == Gate::ordered || block.gate == Gate::ordered_if_global; }

// A round's logs should stay in the host's cache, and Ctrl-C should not wait for it even if instructions take a
// thousand times as long as most.
bool needs_short_turns(const Kernel& kernel) {
  const auto is_slow = [](const Site& site) {
    return site.is(SiteKind::matrix_product, SiteKind::bulk_copy, SiteKind::texture, SiteKind::surface);
  };
  return std::ranges::any_of(kernel.code->blocks, is_ordered) || std::ranges::any_of(kernel.sites, is_slow);
}

// Whether nothing but reductions touches their targets.
bool reductions_are_apart(const Launch& launch) {
  std::set<const Allocation*> reduced, others;
  for (const Op& op : launch.kernel->code->ops) {
    if (op.access.kind == AccessKind::none) continue;
    const Site& site = launch.kernel->sites[op.site];
    if (site.is(SiteKind::bulk_copy)) return false;  // Its origin is that of only one end.
    const Origin origin = op.access.silent ? Origin{} : site.origin;
    if (may_be_global(launch, op.access.space, origin))
      (is_reduction(op) ? reduced : others).insert(origin_allocation(launch, origin));
  }
  if (reduced.empty()) return true;
  return !reduced.contains(nullptr) && !others.contains(nullptr) &&
         std::ranges::none_of(reduced, [&](const Allocation* target) { return others.contains(target); });
}

}  // namespace

bool IndependentBlocks::suits(const Launch& launch) {
  const Code& code = *launch.kernel->code;
  const auto shows_order = [](const Op& op) {
    return op.opcode == Opcode::read_clock || op.opcode == Opcode::read_placement ||
           (op.access.polls && op.access.space == Space::global);
  };
  if (launch.cluster_size() > 1 || std::ranges::any_of(code.ops, shows_order)) return false;
  // The operation that a gate is for may come after some that prepare its operands.
  const auto stops_for_more_than_reduction = [&](const CodeBlock& block) {
    if (!is_ordered(block)) return false;
    const std::uint32_t site = launch.kernel->basic_blocks[&block - code.blocks.data()].first_site;
    return std::none_of(block.begin, block.end, [&](const Op& op) { return op.site == site && is_reduction(op); });
  };
  return std::ranges::none_of(code.blocks, is_ordered) ||
         (std::ranges::none_of(code.blocks, stops_for_more_than_reduction) && reductions_are_apart(launch));
}

IndependentBlocks::IndependentBlocks(const LaunchState& run, std::span<SmState> sms)
    : run_(run),
      sms_(sms),
      turn_instructions_(needs_short_turns(run.kernel) ? kShortTurn : kTurn),
      owners_(std::ranges::any_of(run.code.blocks, is_ordered)
                  ? std::clamp(std::bit_floor(run.launch.threads), 1U, 128U)
                  : 1),
      logs_(sms.size(), ReductionLog(owners_)),
      lookouts_(std::max(run.launch.threads, 1U)) {
  for (SmState& sm : sms) sm.reductions = &logs_[sm.index];
  for (Lookout& lookout : lookouts_) {
    lookout.unseen.resize(run.code.blocks.size());
    std::iota(lookout.unseen.begin(), lookout.unseen.end(), 0);
  }
}

std::uint64_t IndependentBlocks::deal(std::uint64_t next, const LaunchProgress& done) {
  const std::uint64_t all = run_.launch.blocks_to_run();
  // As many as fill most of a turn, by the blocks so far.
  const std::uint64_t for_turn =
      done.blocks == 0 ? 1 : turn_instructions_ * 7 / 8 / (done.instructions / done.blocks + 1);
  const std::uint64_t length = std::max<std::uint64_t>(std::min(for_turn, divide_up(all - next, sms_.size())), 1);
  for (SmState& sm : sms_) {
    if (sm.resident != 0 || sm.next_block != sm.end_block) continue;
    sm.next_block = next;
    sm.end_block = next = std::min(next + length, all);
  }
  return next;
}

void IndependentBlocks::run_turn(Executor& x, unsigned thread, SmState& sm) {
  SmState::Slot& slot = sm.slots[0];
  Lookout& lookout = lookouts_[thread];
  while (sm.instructions < turn_instructions_ && sm.end == Outcome::End::finished) {
    if (!slot.block_index) {
      if (sm.next_block == sm.end_block) return;
      slot.block_index = run_.launch.blocks ? (*run_.launch.blocks)[sm.next_block] : sm.next_block;
      ++sm.next_block;
      ++sm.resident;
    }
    const std::uint64_t block = slot.block_index.value_or(0);
    std::uint64_t before = 0;
    do {
      before = sm.instructions;
      run_quantum(x, sm);
    } while (sm.resident != 0 && sm.instructions != before && sm.instructions < turn_instructions_ &&
             sm.end == Outcome::End::finished);
    std::erase_if(lookout.unseen, [&](std::uint32_t index) {
      if (x.counts[index].executions == 0) return false;
      lookout.sightings.push_back({run_.round * sms_.size() + sm.index, block, index});
      return true;
    });
    if (sm.resident != 0) return;
  }
}

bool IndependentBlocks::apply_reductions() {
  std::size_t reductions = 0;
  for (const ReductionLog& log : logs_) reductions += log.size();
  std::atomic<bool> changed = false;
  const auto apply = [&](unsigned owner) {
    const DefaultFloatingPoint arithmetic;
    bool own = false;
    for (const ReductionLog& log : logs_) own |= log.apply(owner);
    if (own) changed = true;
  };
  if (reductions < kLeastParallelReductions) {
    for (unsigned owner = 0; owner < owners_; ++owner) apply(owner);
  } else {
    tbb::parallel_for(0U, owners_, apply, tbb::simple_partitioner());
  }
  for (ReductionLog& log : logs_) log.clear();
  return changed;
}

void IndependentBlocks::name_witnesses(std::span<BasicBlockCount> counts) const {
  std::vector<std::uint64_t> earliest(counts.size(), UINT64_MAX);
  for (const Lookout& lookout : lookouts_) {
    for (const Sighting& sighting : lookout.sightings) {
      if (sighting.turn >= earliest[sighting.basic_block]) continue;
      earliest[sighting.basic_block] = sighting.turn;
      counts[sighting.basic_block].witness = sighting.block;
    }
  }
}

}  // namespace stridescope::engine
