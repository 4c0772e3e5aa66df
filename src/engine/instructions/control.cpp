// Branches and barriers.
#include "engine/instructions/cluster.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/warp.hpp"
#include "engine/interpret/barriers.hpp"

namespace stridescope::engine {
namespace {

void branch(Builder& b) {
  const std::uint32_t target = b.label_block(b.operand(0));
  const auto [condition, negated] = b.take_guard();
  IrBlock& block = b.end_block(condition ? Exit::branch : Exit::jump);
  (condition ? block.taken : block.next) = target;
  block.condition = condition;
  block.negated = negated;
}

void branch_by_table(Builder& b) {
  const ptx::Operand& table = b.operand(1);
  if (!table.is(ptx::Operand::Kind::label)) throw Error("it names no table of targets");
  std::vector<std::uint32_t> targets;
  for (const std::uint32_t label : b.body.labels[table.index].targets)
    targets.push_back(b.label_block({.kind = ptx::Operand::Kind::label, .index = label}));
  const Value index = b.read(0, ptx::kU32);
  IrBlock& block = b.end_block(Exit::indirect, false);
  block.condition = index;
  block.table = std::move(targets);
}

void exit_thread(Builder& b) { b.end_block(Exit::finish, false); }

void abort_launch(Executor& x, const Op& op) {
  if (!x.sm->end_site) x.sm->end_site = op.site;
  x.abort(Outcome::End::trap);
}

void trap(Builder& b) {
  b.emit(abort_launch, {}, {});
  exit_thread(b);
}

// The operands are the barrier, the number of threads, and for a reduction the vote. Op::mode is 1 if all threads of
// the block must come by the same instruction.
template <bool kWaits>
void reach_barrier(Executor& x, const Op& op) {
  const auto uniform = [&](unsigned operand) { return x.lanes<U32>(op.operand(operand))[x.first_lane()]; };
  Barrier& barrier = enter_barrier(x, op, uniform(0), uniform(1), op.mode != 0);
  if (op.reads > 2) {
    barrier.true_votes += std::popcount(x.predicate(op.operand(2)) & x.mask);
    barrier.votes += std::popcount(x.mask);
  }
  if (!kWaits) arrive(x, x.barrier, false);
}

void count_votes(Executor& x, const Op& op) {
  x.broadcast(op.result(0), x.warp->true_votes);
  x.broadcast(op.result(1), x.warp->votes);
}

void barrier(Builder& b) {
  if (b.has("warp")) return expand_warp_barrier(b);
  if (b.has("cluster")) return expand_cluster_barrier(b);
  const bool reduces = b.has("red");
  const std::size_t first = reduces ? 1 : 0;
  const bool counted = b.operand_count() > (reduces ? 3U : 1U);
  b.scope.kernel.has_partial_barriers |= counted || b.has("arrive");
  Value id = b.read(first, ptx::kU32);
  if (b.scope.loaded.options.barriers_name_spaces && b.operand(first).is(ptx::Operand::Kind::integer)) {
    b.site().orders_global = (b.operand(first).value & 1) == 0;
    b.site().orders_shared = (b.operand(first).value & 2) == 0;
    id = b.constant(0);
  }
  Values operands = {id, counted ? b.read(first + 1, ptx::kU32) : b.constant(0)};
  if (reduces) operands.push_back(b.read(b.operand_count() - 1, ptx::kPredicate));
  const bool aligned = b.instruction().name == "bar" || b.has("aligned");
  b.emit(b.has("arrive") ? reach_barrier<false> : reach_barrier<true>, {}, operands, TaintRule::consume).mode =
      aligned ? 1 : 0;
  if (b.has("arrive")) return;
  if (!reduces) b.block().steps.back().op.opcode = Opcode::barrier;
  b.end_block(Exit::barrier);
  if (!reduces) return;
  const Value yes = b.temporary(RegisterClass::word), all = b.temporary(RegisterClass::word);
  b.emit(count_votes, {yes, all}, {});
  if (b.has("popc")) return b.assign(yes);
  b.assign(b.has("and") ? b.compute("eq.b32", {yes, all}) : b.compute("eq.b32", {yes, b.constant(0)}, 1));
}

// A card sleeps for a power of two of nanoseconds, and for a millisecond at most.
void advance_clock(Executor& x, const Op& op) {
  const U32 asked = std::min(x.lanes<U32>(op.operand(0))[x.first_lane()], 1U << 20);
  const auto cycles = static_cast<U64>(std::bit_ceil(asked) * x.run.launch.clock_ghz);
  x.warp->clock_offset += cycles;
  x.warp->slept += cycles;
  x.sm->longest_sleep = std::max(x.sm->longest_sleep, x.warp->slept);
}

void sleep(Builder& b) { b.emit(advance_clock, {}, {b.read(0, ptx::kU32)}); }

// Launches run one after another, so a dependent one has nothing to wait for.
void nothing_to_do(Builder&) {}

constexpr InstructionKind kInstructions[] = {
    {"bra", branch, "uni"},
    {"brx", branch_by_table, "idx uni", true},
    {"exit", exit_thread, "", true},
    {"trap brkpt", trap, "", true},
    {"bar barrier", barrier, "cta sync arrive red popc and or aligned warp cluster wait release acquire relaxed", true},
    {"nanosleep", sleep, ""},
    {"griddepcontrol pmevent", nothing_to_do, "launch_dependents wait mask"},
};

}  // namespace

Family control_instructions() { return kInstructions; }

}  // namespace stridescope::engine
