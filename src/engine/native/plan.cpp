#include "engine/native/plan.hpp"

#include <algorithm>
#include <cfenv>
#include <iterator>
#include <utility>

#include "engine/instructions/atomic.hpp"

namespace stridescope::engine::native {
namespace {

using enum Opcode;

void insert(std::vector<std::uint32_t>& blocks, std::uint32_t block) {
  const auto place = std::ranges::lower_bound(blocks, block);
  if (place == blocks.end() || *place != block) blocks.insert(place, block);
}

Shape uniform_if(bool condition) { return condition ? Shape::packed(kUniform) : Shape::varying(); }

}  // namespace

simd::Shuffled constant_shuffle(const Op& op, std::span<const CacheLine> constants) {
  const auto lanes = [&](unsigned operand) {
    return reinterpret_cast<const std::uint32_t*>(std::as_bytes(constants).data() + (op.operand(operand) & ~kBankBits));
  };
  std::array<std::uint32_t, 32> unused{};
  return simd::primitives().shuffle(static_cast<simd::Shuffle>(op.mode), unused.data(), unused.data(), lanes(2),
                                    lanes(3));
}

Plan::Plan(const LaunchState& launch)
    : run(launch),
      code(launch.code),
      width(launch.kernel.warp_width),
      slots(code, width),
      liveness(launch.kernel, slots, Liveness::Of::values),
      nan_liveness(launch.kernel, slots, Liveness::Of::nan_payloads),
      rules(launch),
      blocks(code.blocks.size(), {.kept = SlotSet(slots.size())}),
      ops_(code.ops.size()),
      current_(slots.size(), Shape::packed(kUniform, Shape::kAllBits, 0)) {
  enter(run.kernel.entry_block, {});
  while (std::exchange(changed_, false)) {
    for (std::uint32_t index = 0; index < blocks.size(); ++index) {
      if (blocks[index].is_reached) visit(index);
    }
  }
}

bool Plan::has_guard(const Op& op) {
  if (!is_guarded(op) || !is_constant(op.guard)) return is_guarded(op);
  const Shape guard = rules.of_constant(op.guard, RegisterClass::predicate);
  return !guard.is_number() || (guard.low != 0) == op.guard_negated;
}

Shape Plan::shape_of(Ref slot, RegisterClass kind) {
  if (is_constant(slot)) return rules.of_constant(slot, kind);
  const Shape& shape = current_[slots.index(slot)];
  return shape.is_packed() ? shape : Shape::varying();
}

// NVIDIA's compiler divides in 32 bits if the upper words of both operands are zero, which it tests by an `or` and an
// `and`. The lanes of an index differ only in bits that the `and` drops.
bool Plan::only_upper_word_is_used(const Op& op, const CodeBlock& block) {
  const Op* const next = &op + 1;
  if (next == block.end || next->opcode != and_b64 || is_guarded(*next) || next->operand(0) != op.result() ||
      !is_constant(next->operand(1)))
    return false;
  const Shape mask = rules.of_constant(next->operand(1), RegisterClass::wide);
  if (!mask.is_number() || static_cast<std::uint32_t>(mask.low) != 0) return false;
  SlotSet live = liveness.at_end(static_cast<std::uint32_t>(&block - code.blocks.data()));
  for (const Op* later = block.end - 1; later != next; --later) liveness.step_back(*later, live);
  return next->result() == op.result() || !live.has(slots.index(op.result()));
}

OpPlan Plan::plan_lane_operation(const Op& op, const CodeBlock& block) {
  std::array<Shape, kMostOperands> operands;
  for (unsigned i = 0; i < op.reads; ++i) operands[i] = shape_of(op.operand(i), lane_function(op.opcode).operands[i]);
  if (op.opcode == or_b64 && rules.has_uniform_upper_word(operands[0]) && rules.has_uniform_upper_word(operands[1]) &&
      only_upper_word_is_used(op, block))
    return {{Shape::packed(kUniform)}};
  const Op* const next = &op + 1;
  const bool rounds_quotient = next != block.end && next->opcode == shr_u32 && next->operand(0) == op.result();
  const Inference result = rules.of_lane_operation(op, std::span(operands).first(op.reads), rounds_quotient);
  return {result, !result.shape.is_packed() && is_bulky(op.opcode)};
}

OpPlan Plan::plan_collective(const Op& op) {
  const OpPlan interpreted{.is_interpreted = true};
  if (!shape_of(op.operand(op.opcode == warp_barrier ? 0 : 1), RegisterClass::word).is_uniform()) return interpreted;
  if (op.opcode != shuffle) return {{Shape::packed(kUniform)}};
  for (const Ref slot : {op.operand(2), op.operand(3)}) {
    if (!is_constant(slot) || rules.varies_by_launch(slot)) return interpreted;
  }
  const simd::Shuffled shuffled = constant_shuffle(op, run.constants);
  return {{uniform_if(op.writes == 1 && std::ranges::count(shuffled.sources, shuffled.sources[0]) == 32)}};
}

OpPlan Plan::plan_operation(const Op& op, const CodeBlock& block) {
  if (is_lane_operation(op.opcode)) return plan_lane_operation(op, block);
  const auto is_uniform = [&](Ref slot) { return shape_of(slot, RegisterClass::predicate).is_uniform(); };
  switch (op.opcode) {
    case select_b32:
    case select_b64: {
      const RegisterClass kind = slots.kind(op.result());
      return {{is_uniform(op.operand(2)) ? meet(shape_of(op.operand(0), kind), shape_of(op.operand(1), kind))
                                         : Shape::varying()}};
    }
    case mov_pred:
    case not_pred:
    case and_pred:
    case or_pred:
    case xor_pred: return {{uniform_if(std::all_of(op.r + 1, op.r + 1 + op.reads, is_uniform))}};
    case load: {
      const Shape address = shape_of(op.operand(0), op.access.wide_address ? RegisterClass::wide : RegisterClass::word);
      return {{uniform_if(address.is_uniform() && op.access.space != Space::local)}, op.access.polls};
    }
    case thread_index: return {{rules.of_thread_index(op.mode)}};
    case block_size: {
      const Dim3 size = run.launch.block;
      return {{Shape::packed(kUniform, Shape::kAllBits, std::array{size.x, size.y, size.z}[op.offset])}};
    }
    case block_index:
    case active_mask: return {{Shape::packed(kUniform)}};
    case shuffle:
    case vote:
    case warp_barrier: return plan_collective(op);
    case atomic: return {.is_interpreted = !is_reduction(op)};
    case store: return {};
    case barrier: return {.is_interpreted = &op + 1 != block.end || !std::all_of(op.r, op.r + op.reads, is_constant)};
    case fence:
      return {.is_interpreted = !blocks[&block - code.blocks.data()].waiting.empty()};  // It may give way to them.
    default: return {.is_interpreted = true};
  }
}

void Plan::visit(std::uint32_t index) {
  const CodeBlock& block = code.blocks[index];
  const SlotSet& kept = blocks[index].kept;
  current_ = blocks[index].shapes;
  current_.resize(slots.size());
  resume_first(blocks[index].waiting);  // If no lanes turn out to be here.
  bool rounds_to_nearest = true;
  for (const Op& op : std::span(block.begin, block.end)) {
    OpPlan& plan = ops_[&op - code.ops.data()] = plan_operation(op, block);
    if (op.opcode == set_rounding) rounds_to_nearest = op.mode == FE_TONEAREST;
    plan.is_interpreted |= !rounds_to_nearest;
    const bool blends = std::any_of(op.r, op.r + op.writes, [&](Ref slot) { return kept.has(slots.index(slot)); });
    if (plan.is_interpreted || blends || has_guard(op)) plan.result = {Shape::varying()};
    for (unsigned i = 0; i < op.writes; ++i) current_[slots.index(op.result(i))] = plan.result.shape;
  }
  leave(index);
}

void Plan::leave(std::uint32_t index) {
  const CodeBlock& block = code.blocks[index];
  std::vector<std::uint32_t> waiting = blocks[index].waiting;
  const std::vector<std::uint32_t>& targets = run.kernel.basic_blocks[index].successors;
  if (block.exit == Exit::finish || block.exit == Exit::barrier) {
    // The engine takes over. It runs the other lanes, so that after a barrier there usually are none.
    resume_first(waiting);
    if (block.exit == Exit::barrier) enter(block.next, {});
    return;
  }
  const RegisterClass kind = block.exit == Exit::branch ? RegisterClass::predicate : RegisterClass::word;
  blocks[index].diverges = block.exit != Exit::jump && !shape_of(block.condition, kind).is_uniform();
  if (!blocks[index].diverges) {
    for (const std::uint32_t target : targets) jump(target, waiting);
    return;
  }
  if (targets.empty()) return;
  const std::uint32_t lowest = std::ranges::min(targets);
  for (const std::uint32_t target : targets) {
    if (target != lowest || std::ranges::count(targets, lowest) > 1) insert(waiting, target);
  }
  resume_first(waiting);
  jump(lowest, waiting);
}

void Plan::jump(std::uint32_t target, std::vector<std::uint32_t> waiting) {
  insert(waiting, target);
  resume_first(std::move(waiting));
}

void Plan::resume_first(std::vector<std::uint32_t> waiting) {
  if (waiting.empty()) return;
  const std::uint32_t first = waiting.front();
  waiting.erase(waiting.begin());
  enter(first, waiting);
}

void Plan::enter(std::uint32_t index, const std::vector<std::uint32_t>& waiting) {
  BlockPlan& block = blocks[index];
  changed_ |= !std::exchange(block.is_reached, true);
  block.shapes.resize(slots.lasting());
  for (const std::uint32_t other : waiting) {
    if (std::ranges::binary_search(block.waiting, other)) continue;
    insert(block.waiting, other);
    block.kept.add(liveness.at_start(other));
    changed_ = true;
  }
  SlotSet live = liveness.at_start(index);
  live.add(block.kept);
  live.each([&](std::uint32_t slot) {
    const Shape shape = meet(block.shapes[slot], current_[slot]);
    changed_ |= shape != std::exchange(block.shapes[slot], shape);
  });
}

}  // namespace stridescope::engine::native
