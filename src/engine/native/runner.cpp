#include "engine/native/runner.hpp"

#include <algorithm>
#include <utility>

#include "engine/instructions/atomic.hpp"
#include "engine/interpret/barriers.hpp"
#include "engine/interpret/reductions.hpp"
#include "engine/interpret/warp_runner.hpp"
#include "engine/native/lane_moves.hpp"

namespace stridescope::engine::native {
namespace {

constexpr std::uintptr_t kHostPage = 4096;
// Going back to the interpreter costs as much as interpreting this many instructions. When that has outweighed the
// compiled ones by the limit, the interpreter keeps the next blocks.
constexpr std::int64_t kFallbackCost = 24, kPenaltyLimit = 20'000;
constexpr unsigned kRestingBlocks = 50'000;

void close(Window& window) {
  window = {};
  window.lowest.fill(INT64_MAX);
}

// A load reads all its lanes, so the inactive ones must at least lie where reading does no harm.
void set_limits(Window& window, const WindowUse& use, const PatternTable& table, std::int64_t before,
                std::int64_t after, unsigned width) {
  const auto is_aligned = [&](std::int64_t offset) { return offset % use.alignment == 0; };
  if (table.lowest < INT32_MIN || table.highest > INT32_MAX || !std::ranges::all_of(table.offsets, is_aligned)) return;
  std::int64_t least = INT32_MAX, greatest = INT32_MIN;
  for (unsigned lane = 0; lane < width; ++lane) {
    least = std::min(least, table.offsets[width - 1 - lane]);
    greatest = std::max(greatest, table.offsets[lane]);
    window.lowest[width - 1 - lane] = std::max(window.start - least, window.start - before - table.lowest);
    window.highest[lane] = std::min(window.end - greatest, window.end + after - table.highest);
  }
}

// The handlers expect to have seen every earlier access of their block.
void forget_patterns(Executor& x, const Op* op, const Op* end) {
  for (; op != end; ++op) {
    if (op->access.repeats_addresses) x.pattern_caches[op->pattern_cache].id = ~0ULL;
  }
}

Executor& executor_of(const Frame& frame) {
  Executor& x = *frame.executor;
  x.warp = frame.warp;
  x.banks[kWarpBank] = reinterpret_cast<std::uintptr_t>(frame.warp->registers);
  return x;
}

bool interpret(Frame& frame, std::uint32_t first, std::uint32_t end, LaneMask mask) {
  Executor& x = executor_of(frame);
  Warp& warp = *x.warp;
  x.partners = 0;
  x.mask = mask;
  x.unmasked_banks = 1U << kScratchBank | (mask == warp.info.live ? 1U << kWarpBank : 0);
  // A handler may ask whether other lanes could run, but not where they are.
  if (mask != warp.info.live) warp.paths.push_back({.lanes = warp.info.live & ~mask});
  const Op* const ops = x.run.code.ops.data();
  forget_patterns(x, ops + first, ops + end);
  for (const Op& op : std::span(ops + first, ops + end)) op.run(x, op);
  warp.paths.clear();
  frame.local = warp.local.data();
  return !x.interrupted && !x.run.freed_memory;
}

void part(Frame& frame, std::uint32_t block, LaneMask mask, LaneMask taken) {
  Executor& x = executor_of(frame);
  x.mask = mask;
  note_parting(x, x.run.code.blocks[block], taken);
}

bool update(Frame& frame, std::uint32_t index, LaneMask mask, const Window& window, const Placement& placement) {
  if (mask == 0) return true;
  Executor& x = executor_of(frame);
  const Op& op = x.run.code.ops[index];
  x.warp->last_store_lanes = mask;
  x.warp->last_store_site = op.site;
  if (window.unwritten != nullptr)
    mark_written(*window.unwritten, placement.base, placement.offsets.data(), op.access.bytes(), mask);
  const Space space = window.shared_bits != 0 ? Space::shared : Space::global;
  reduce(x, space,
         {reducer_of(op, space), placement.base, placement.offsets.data(), x.lanes<std::byte>(op.operand(1)),
          op.access.element_bytes, mask});
  return true;
}

}  // namespace

Runner::Runner(Executor& x, const Program& program, const Packer& packer)
    : x_(x),
      program_(program),
      packer_(packer),
      stops_(program.stops.data()),
      entry_(program.entry),
      windows_(program.windows.size()),
      waiting_(program.blocks.size()) {
  close_windows();
  frame_.scratch = reinterpret_cast<std::byte*>(x.scratch.data());
  frame_.constants = reinterpret_cast<const std::byte*>(x.run.constants.data());
  for (std::size_t i = 0; i < 3; ++i) frame_.thread_coordinates[i] = x.run.thread_coordinates[i].data();
  frame_.patterns = packer.tables().data();
  frame_.windows = windows_.data();
  frame_.counts = x.counts.data();
  frame_.waiting = waiting_.data();
  frame_.executor = &x;
  frame_.services.interpret = interpret;
  frame_.services.update = update;
  frame_.services.part = part;
  add_lane_moves(frame_.services, x.width);
}

void Runner::close_windows() { std::ranges::for_each(windows_, close); }

void Runner::open_windows(std::uint32_t block) {
  for (const auto& [index, user] : program_.blocks[block].windows) {
    const Op& op = x_.run.code.ops[user];
    const ObjectBounds& bounds = x_.cached_bounds[op.bounds_cache];
    Window& window = windows_[index];
    const auto start = static_cast<std::int64_t>(bounds.start),
               end = static_cast<std::int64_t>(bounds.start + bounds.size);
    const bool is_reachable =
        bounds.space == Space::local
            ? op.access.space == Space::local
            : bounds.space == Space::shared || (bounds.allocation != nullptr && !bounds.allocation->freed());
    if (bounds.size == 0 || bounds.neighbour != 0 || !is_reachable || (window.start == start && window.end == end))
      continue;
    close(window);
    window.start = start;
    window.end = end;
    std::int64_t before = 0, after = 0;
    if (bounds.space == Space::shared) {
      window.to_host = -bounds.bias;
      window.shared_bits = ~std::uintptr_t{0};
      before = after = kSharedMargin;
    } else if (bounds.space != Space::local) {
      Allocation& allocation = *bounds.allocation;
      window.to_host = reinterpret_cast<std::uintptr_t>(allocation.data) - allocation.address - bounds.bias;
      before = static_cast<std::int64_t>((start + window.to_host) % kHostPage);
      after = static_cast<std::int64_t>(-(end + window.to_host) % kHostPage);
      if (allocation.defined.prefix() < allocation.size) window.unwritten = &allocation;
    }
    const WindowUse& use = program_.windows[index];
    if (use.writes) before = after = INT32_MAX;  // A store touches only its active lanes.
    if (use.has_pattern) set_limits(window, use, packer_.tables()[use.pattern], before, after, x_.width);
  }
}

bool Runner::admits(const Path& path) {
  const CompiledBlock& block = program_.blocks[path.block];
  Warp& warp = *x_.warp;
  const auto is_expected = [&](const Path& other) {
    return other.state == Path::State::runnable && other.partners == 0 &&
           std::ranges::binary_search(block.waiting, other.block);
  };
  if (!is_willing() || !block.exists || path.partners != 0 || warp.takes_turns ||
      !std::ranges::all_of(warp.paths, is_expected)) {
    resting_ -= resting_ != 0 ? 1 : 0;
    packer_.unpack(warp);
    return false;
  }
  if (warp.packing != block.packing && !packer_.pack(warp, path)) {
    count_fallback();
    return false;
  }
  for (const Path& other : warp.paths) waiting_[other.block] |= other.lanes;
  warp.paths.clear();
  return true;
}

void Runner::turn_to_block(std::int64_t stop_at) {
  const bool is_independent = x_.sm->reductions != nullptr;
  frame_.stop_at = stop_at;
  frame_.block_index = x_.block->position;
  frame_.passes_ordered_gates = x_.ordered_phase || is_independent;
  frame_.ordered_stretch = is_independent ? INT32_MAX : kOrderedStretch;
  frame_.shared = x_.block->shared.data;
}

const Stop& Runner::run(const Path& path, std::int64_t& stop_at) {
  Warp& warp = *x_.warp;
  const std::uint64_t before = warp.instructions;
  turn_to_block(stop_at);
  const Stop& stop = enter(warp, path.block, path.lanes);
  stop_at = frame_.stop_at;
  leave(&stop, warp.instructions - before);
  return stop;
}

void Runner::leave(const Stop* stop, std::uint64_t instructions) {
  instructions_ += instructions;
  x_.progressed |= std::exchange(frame_.stored, false);
  if (stop == nullptr) return;
  x_.mask = frame_.mask;
  x_.warp->packing = stop->packing;
  for (const std::uint32_t block : program_.blocks[stop->block].waiting) {
    if (waiting_[block] == 0) continue;
    Path& path = x_.warp->paths.emplace_back();
    path.block = block;
    path.lanes = std::exchange(waiting_[block], 0);
  }
  if (stop->kind != Stop::Kind::interpret) return;
  packer_.unpack(*x_.warp, frame_.scratch);
  forget_patterns(x_, x_.run.code.ops.data() + stop->op, x_.run.code.blocks[stop->block].end);
  count_fallback();
}

void Runner::count_fallback() {
  const auto gained = static_cast<std::int64_t>(instructions_ - std::exchange(trusted_from_, instructions_));
  penalty_ = std::max<std::int64_t>(penalty_ - gained, 0) + kFallbackCost;
  if (penalty_ < kPenaltyLimit) return;
  penalty_ = 0;
  resting_ = kRestingBlocks;
}

}  // namespace stridescope::engine::native
