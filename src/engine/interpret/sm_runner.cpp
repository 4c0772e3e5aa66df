#include "engine/interpret/sm_runner.hpp"

#include <algorithm>
#include <span>

#include "engine/interpret/warp_runner.hpp"
#include "engine/native/whole_warps.hpp"

namespace stridescope::engine {
namespace {

const WarpProgress kFreshWarp;

void start_warp(const LaunchState& run, ThreadBlock& block, std::uint32_t index) {
  Warp& warp = block.warps[index];
  const unsigned width = run.kernel.warp_width;
  const auto threads =
      static_cast<unsigned>(std::min<std::uint64_t>(run.launch.block.count() - std::uint64_t{index} * width, width));
  // Field by field, since short warps would spend much of their time on copying temporaries.
  static_cast<WarpProgress&>(warp) = kFreshWarp;
  warp.info.block = &block.info;
  warp.info.index = index;
  warp.info.live = low_bits(threads);
  warp.info.instructions = &warp.instructions;
  warp.registers = reinterpret_cast<std::byte*>(block.registers.data()) + std::size_t{index} * run.code.warp_bytes;
  warp.undefined.clear();
  warp.saved.clear();
  warp.exchanged.clear();
  warp.partings.clear();
  if (run.code.stack_bytes == 0 && warp.local.empty()) return;
  warp.defined_locals.assign(run.check_definedness ? run.code.stack_bytes : 0, 0);
  if (!warp.undefined_locals.empty()) warp.undefined_locals.clear();
  warp.local.clear();
  warp.local.resize(std::size_t{run.code.stack_bytes} / 4 * width);
}

void restart_plain_warp(Warp& warp) {
  warp.instructions = warp.clock_offset = 0;
  warp.last_store_site = kNoSite;
  warp.last_store_lanes = 0;
  warp.partings.clear();
  if (!warp.local.empty()) std::ranges::fill(warp.local, 0);
}

void put_warps_at_entry(const LaunchState& run, ThreadBlock& block) {
  block.is_fresh = block.is_plain = false;
  for (Warp& warp : block.warps) {
    warp.ready = true;
    warp.packing = run.program != nullptr ? run.program->blocks[run.kernel.entry_block].packing : 0;
    warp.paths.clear();
    Path& path = warp.paths.emplace_back();
    path.block = run.kernel.entry_block;
    path.lanes = warp.info.live;
  }
}

// Returns where the bytes begin.
std::byte* assign_zeros(std::vector<CacheLine>& lines, std::size_t bytes, std::size_t margin, bool are_read) {
  lines.resize(divide_up(bytes + 2 * margin, sizeof(CacheLine)));
  std::byte* const start = reinterpret_cast<std::byte*>(lines.data()) + margin;
  if (are_read) std::fill_n(start, bytes, std::byte{});
  return start;
}

// Everything starts as zero, so that even a program that reads undefined memory gives repeatable results.
std::unique_ptr<ThreadBlock> start_block(Executor& x, std::uint64_t index, std::uint32_t slot) {
  const LaunchState& run = x.run;
  if (x.idle_blocks.empty()) x.idle_blocks.push_back(std::make_unique<ThreadBlock>());
  std::unique_ptr<ThreadBlock> block = std::move(x.idle_blocks.back());
  x.idle_blocks.pop_back();

  const auto warps = static_cast<std::uint32_t>(divide_up(run.launch.block.count(), x.width));
  const std::uint32_t size = run.launch.cluster_size();
  block->info = {index, x.sm->index + slot % size, slot / size, warps, slot % size};
  block->cluster.clear();
  block->position = run.launch.grid.position(index);
  assign_zeros(block->registers, std::size_t{warps} * run.code.warp_bytes, 0,
               run.program == nullptr || run.program->reads_fresh_registers);
  block->shared.data =
      assign_zeros(block->shared_bytes, run.shared_bytes,
                   run.launch.expected_instructions != 0 && run.shared_bytes != 0 ? kSharedMargin : 0, true);
  block->shared.size = run.shared_bytes;
  if (run.check_definedness && run.shared_bytes != 0) block->shared.defined.reset(run.shared_bytes);
  if (run.check_definedness && run.code.uses_reserved_shared) {
    block->shared.defined.define(run.shared_bytes - kReservedSharedBytes, kReservedSharedBytes);
  }
  if (!block->undefined_stores.empty()) block->undefined_stores.clear();
  std::fill_n(block->barriers.begin(), std::exchange(block->barriers_used, 0), Barrier{});
  block->exited_warps = 0;
  block->departures.clear();
  if (block->is_plain) {
    for (Warp& warp : block->warps) restart_plain_warp(warp);
  } else {
    block->warps.resize(warps);
    for (std::uint32_t warp = 0; warp < warps; ++warp) start_warp(run, *block, warp);
  }
  block->is_fresh = true;
  block->is_plain = run.program != nullptr && run.program->keeps_warps_plain;
  if (size > 1 || !native::WholeWarps::can_run(x)) put_warps_at_entry(run, *block);
  for (Observer* observer : x.observers) observer->block_started(block->info);
  return block;
}

void retire(Executor& x, ThreadBlock& block) {
  std::array<std::uint64_t, 64> instructions;
  if (!x.observers.empty()) std::ranges::transform(block.warps, instructions.begin(), &Warp::instructions);
  for (Observer* observer : x.observers) observer->block_finished(block.info, {instructions.data(), block.info.warps});
  SmState::Slot& slot = x.sm->slots[block.info.slot * x.run.launch.cluster_size() + block.info.rank];
  x.idle_blocks.push_back(std::move(slot.block));
  slot.block_index.reset();
  --x.sm->resident;
  ++x.sm->finished_blocks;
}

// A cluster's blocks keep their shared memory until all have finished.
void retire_if_finished(Executor& x, ThreadBlock& block) {
  if (!block.finished()) return;
  if (block.cluster.empty()) return retire(x, block);
  if (!std::ranges::all_of(block.cluster, &ThreadBlock::finished)) return;
  for (ThreadBlock* member : block.cluster) retire(x, *member);
}

void start_cluster(Executor& x, std::uint32_t first_slot) {
  const std::span slots = std::span(x.sm->slots).subspan(first_slot, x.run.launch.cluster_size());
  for (SmState::Slot& slot : slots) slot.block = start_block(x, *slot.block_index, first_slot++);
  x.progressed = true;
  if (slots.size() == 1) return;
  for (const SmState::Slot& slot : slots) {
    for (const SmState::Slot& member : slots) slot.block->cluster.push_back(member.block.get());
  }
}

void turn_to(Executor& x, ThreadBlock& block) {
  x.block = &block;
  if (block.cluster.empty()) return;
  for (Observer* observer : x.observers) observer->begin_quantum(block.info.sm, x.ordered_phase);
}

// The resident warps' registers are far more than the host's cache holds.
void prefetch_registers(const Executor& x, const Warp& warp) {
  constexpr std::uint32_t kMostBytes = 2048;
  __builtin_prefetch(warp.paths.data());
  for (std::uint32_t at = 0; at < std::min(x.run.code.warp_bytes, kMostBytes); at += sizeof(CacheLine)) {
    __builtin_prefetch(warp.registers + at);
    asm volatile("");  // GCC drops a loop that only prefetches.
  }
}

void run_block(Executor& x, ThreadBlock& block) {
  turn_to(x, block);
  for (Warp& warp : block.warps) warp.budget = kQuantum;
  bool is_cold = block.warps[0].instructions != 0 && x.sm->reductions == nullptr;
  block.woke_warps = false;
  auto [first, stop] = x.compiled != nullptr && block.cluster.empty() ? native::WholeWarps(x, block).run()
                                                                      : native::WholeWarps::Handover();
  if (stop != nullptr) run_warp(x, block.warps[first - 1], stop);
  do {
    for (Warp& warp : std::span(block.warps).subspan(std::exchange(first, 0))) {
      if (is_cold && &warp != &block.warps.back()) prefetch_registers(x, (&warp)[1]);
      if (warp.ready && warp.budget > 0) run_warp(x, warp);
    }
    is_cold = false;
  } while (std::exchange(block.woke_warps, false));
  retire_if_finished(x, block);
}

void enter(Executor& x, SmState& sm, bool ordered_phase) {
  x.sm = &sm;
  x.ordered_phase = ordered_phase;
  x.progressed = false;
  ++x.quantum;
  for (Observer* observer : x.observers) observer->begin_quantum(sm.index, ordered_phase);
}

}  // namespace

void run_quantum(Executor& x, SmState& sm) {
  enter(x, sm, false);
  for (std::uint32_t index = 0; index < sm.slots.size(); ++index) {
    SmState::Slot& slot = sm.slots[index];
    if (!slot.block_index) continue;
    if (!slot.block) start_cluster(x, index);
    run_block(x, *slot.block);
  }
  sm.progressed |= x.progressed;
}

void resume_parked(Executor& x, SmState& sm) {
  enter(x, sm, true);
  for (const auto& [block, warp] : sm.parked) {
    turn_to(x, *block);
    warp->ready = true;
    warp->budget = kQuantum;
    run_warp(x, *warp);
    retire_if_finished(x, *block);
  }
  sm.parked.clear();
  sm.progressed |= x.progressed;
}

}  // namespace stridescope::engine
