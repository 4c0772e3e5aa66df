#include "engine/passes/addressing.hpp"

#include <algorithm>

#include "engine/interpret/simd/operations.hpp"

namespace stridescope::engine {
namespace {

constexpr std::size_t kFurthestScaling = 16;  // Steps before its sum.

struct Pair {
  Opcode scaling, sum;
  const simd::Operation* fused;
};

bool writes(const Step& step, Value value) { return std::ranges::find(step.writes, value) != step.writes.end(); }

// The last of these steps to write the value, if its own operands still hold what it read.
const Step* current_writer(std::span<const Step> before, Value value) {
  for (std::size_t index = before.size(); index-- != 0;) {
    const Step& step = before[index];
    if (!writes(step, value)) continue;
    const auto is_stale = [&](Value read) {
      return std::ranges::any_of(before.subspan(index), [&](const Step& later) { return writes(later, read); });
    };
    return step.guard || std::ranges::any_of(step.reads, is_stale) ? nullptr : &step;
  }
  return nullptr;
}

void fuse(std::span<const Step> before, Step& sum, const Pair& pair) {
  for (unsigned side = 0; side < 2 && sum.op.opcode == pair.sum; ++side) {
    const Step* const scaling = current_writer(before, sum.reads[side]);
    if (scaling == nullptr || scaling->op.opcode != pair.scaling) continue;
    sum.reads = {scaling->reads[0], scaling->reads[1], sum.reads[1 - side]};
    sum.op.run = pair.fused->run;
    sum.op.opcode = pair.fused->opcode;
  }
}

std::vector<bool> values_read(const IrKernel& ir) {
  std::vector<bool> read(ir.values.size());
  const auto note = [&](Value value) {
    if (value) read[value.id] = true;
  };
  for (const IrFunction& function : ir.functions) {
    for (const IrBlock& block : function.blocks) {
      for (const Value value : {block.condition, block.gate_operand, block.exchanged}) note(value);
      for (const Step& step : block.steps) std::ranges::for_each(step.reads, note);
    }
  }
  return read;
}

}  // namespace

void fuse_addressing(IrKernel& ir) {
  const std::array pairs = {Pair{Opcode::mul_wide_s32, Opcode::add_b64, simd::find_operation("mad.wide.s32")},
                            Pair{Opcode::mul_wide_u32, Opcode::add_b64, simd::find_operation("mad.wide.u32")},
                            Pair{Opcode::shl_b32, Opcode::add_b32, simd::find_operation("shl.add.b32")},
                            Pair{Opcode::shl_b64, Opcode::add_b64, simd::find_operation("shl.add.b64")}};
  for (IrFunction& function : ir.functions) {
    for (IrBlock& block : function.blocks) {
      for (std::size_t index = 0; index < block.steps.size(); ++index) {
        const auto before = std::span(block.steps).first(index).last(std::min(index, kFurthestScaling));
        for (const Pair& pair : pairs) fuse(before, block.steps[index], pair);
      }
    }
  }
  const std::vector<bool> read = values_read(ir);
  const auto is_unused = [&](const Step& step) {
    return std::ranges::count(pairs, step.op.opcode, &Pair::scaling) != 0 && !read[step.writes[0].id] &&
           ir.values[step.writes[0].id].role != ValueInfo::Role::pinned;
  };
  for (IrFunction& function : ir.functions) {
    for (IrBlock& block : function.blocks) std::erase_if(block.steps, is_unused);
  }
}

}  // namespace stridescope::engine
