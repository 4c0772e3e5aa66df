#include "engine/interpret/sm_runner.hpp"

#include <algorithm>

#include "engine/interpret/warp_runner.hpp"

namespace stridescope::engine {
namespace {

void start_warp(const LaunchState& run, ThreadBlock& block, std::uint32_t index) {
  Warp& warp = block.warps[index];
  const unsigned width = run.kernel.warp_width;
  const auto threads =
      static_cast<unsigned>(std::min<std::uint64_t>(run.launch.block.count() - std::uint64_t{index} * width, width));
  static_cast<WarpProgress&>(warp) = {
      .info = {&block.info, index, low_bits(threads)},
      .registers = reinterpret_cast<std::byte*>(block.registers.data()) + std::size_t{index} * run.code.warp_bytes};
  warp.paths.resize(1);
  warp.paths[0] = {.block = run.kernel.entry_block, .lanes = warp.info.live};
  warp.undefined.clear();
  warp.saved.clear();
  warp.exchanged.clear();
  warp.local.clear();
  warp.local.resize(std::size_t{run.code.stack_bytes} / 4 * width);
}

void assign_zeros(std::vector<CacheLine>& lines, std::size_t bytes) {
  lines.resize(divide_up(bytes, sizeof(CacheLine)));
  std::ranges::fill(std::as_writable_bytes(std::span(lines)), std::byte{});
}

// Everything starts as zero, so that even a program that reads undefined memory gives repeatable results.
std::unique_ptr<ThreadBlock> start_block(Executor& x, std::uint64_t index, std::uint32_t slot) {
  const LaunchState& run = x.run;
  if (x.idle_blocks.empty()) x.idle_blocks.push_back(std::make_unique<ThreadBlock>());
  std::unique_ptr<ThreadBlock> block = std::move(x.idle_blocks.back());
  x.idle_blocks.pop_back();

  const auto warps = static_cast<std::uint32_t>(divide_up(run.launch.block.count(), x.width));
  block->info = {index, x.sm->index, slot, warps};
  block->position = run.launch.grid.position(index);
  assign_zeros(block->registers, std::size_t{warps} * run.code.warp_bytes);
  assign_zeros(block->shared_bytes, run.shared_bytes);
  block->shared.data = reinterpret_cast<std::byte*>(block->shared_bytes.data());
  block->shared.size = run.shared_bytes;
  if (run.check_definedness && run.shared_bytes != 0) block->shared.defined.reset(run.shared_bytes);
  if (run.check_definedness && run.code.uses_reserved_shared) {
    block->shared.defined.define(run.shared_bytes - kReservedSharedBytes, kReservedSharedBytes);
  }
  if (!block->undefined_stores.empty()) block->undefined_stores.clear();
  std::fill_n(block->barriers.begin(), std::exchange(block->barriers_used, 0), Barrier{});
  block->exited_warps = 0;
  block->departures.clear();
  block->warps.resize(warps);
  for (std::uint32_t warp = 0; warp < warps; ++warp) start_warp(run, *block, warp);
  for (Observer* observer : x.observers) observer->block_started(block->info);
  return block;
}

void retire(Executor& x, ThreadBlock& block) {
  std::array<std::uint64_t, 64> instructions;
  std::ranges::transform(block.warps, instructions.begin(), &Warp::instructions);
  for (Observer* observer : x.observers) observer->block_finished(block.info, {instructions.data(), block.info.warps});
  SmState::Slot& slot = x.sm->slots[block.info.slot];
  x.idle_blocks.push_back(std::move(slot.block));
  slot.block_index.reset();
  --x.sm->resident;
  ++x.sm->finished_blocks;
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
  x.block = &block;
  for (Warp& warp : block.warps) warp.budget = kQuantum;
  bool is_cold = block.warps[0].instructions != 0;
  do {
    block.woke_warps = false;
    for (Warp& warp : block.warps) {
      if (is_cold && &warp != &block.warps.back()) prefetch_registers(x, (&warp)[1]);
      if (warp.ready && warp.budget > 0) run_warp(x, warp);
    }
    is_cold = false;
  } while (block.woke_warps);
  if (block.finished()) retire(x, block);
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
    if (!slot.block) {
      slot.block = start_block(x, *slot.block_index, index);
      x.progressed = true;
    }
    run_block(x, *slot.block);
  }
  sm.progressed |= x.progressed;
}

void resume_parked(Executor& x, SmState& sm) {
  enter(x, sm, true);
  for (const auto& [block, warp] : sm.parked) {
    x.block = block;
    warp->ready = true;
    warp->budget = kQuantum;
    run_warp(x, *warp);
    if (block->finished()) retire(x, *block);
  }
  sm.parked.clear();
  sm.progressed |= x.progressed;
}

}  // namespace stridescope::engine
