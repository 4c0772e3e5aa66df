#include "engine/passes/invariants.hpp"

#include <algorithm>
#include <cstring>

namespace stridescope::engine {
namespace {

using Role = ValueInfo::Role;

bool is_uniform_constant(const IrKernel& ir, Value value) {
  const ValueInfo& info = ir.values[value.id];
  if (info.role != Role::constant) return false;
  if (info.kind == RegisterClass::predicate) return true;
  const auto* const lanes = reinterpret_cast<const std::byte*>(ir.constants.data()) + (info.slot & ~kBankBits);
  const std::size_t bytes = ir.slot_bytes(info.kind), lane_bytes = bytes / ir.width;
  return std::memcmp(lanes, lanes + lane_bytes, bytes - lane_bytes) == 0;
}

std::vector<std::uint32_t> count_writers(const IrKernel& ir) {
  std::vector<std::uint32_t> writers(ir.values.size());
  for (const IrFunction& function : ir.functions) {
    for (const IrBlock& block : function.blocks) {
      for (const Step& step : block.steps) {
        for (const Value value : step.writes) ++writers[value.id];
      }
    }
  }
  return writers;
}

}  // namespace

std::vector<Step> hoist_invariants(IrKernel& ir) {
  const std::vector<std::uint32_t> writers = count_writers(ir);
  std::vector<Step> hoisted;
  const auto hoist = [&](const Step& step) {
    if (!step.is_pure || step.guard || step.writes.size() != 1) return false;
    const std::uint32_t result = step.writes[0].id;
    if (writers[result] != 1 || ir.values[result].role == Role::pinned) return false;
    if (!std::ranges::all_of(step.reads, [&](Value value) { return is_uniform_constant(ir, value); })) return false;
    const bool is_move = step.op.opcode == Opcode::mov_b32 || step.op.opcode == Opcode::mov_b64;
    const Value place =
        is_move ? step.reads[0] : ir.unique_constant(ir.values[result].kind, std::array<std::uint64_t, 1>{});
    ir.values[result] = ir.values[place.id];
    if (!is_move) hoisted.push_back(step);
    return true;
  };
  for (IrFunction& function : ir.functions) {
    for (IrBlock& block : function.blocks) {
      std::vector<Step> kept;
      for (Step& step : block.steps) {
        if (!hoist(step)) kept.push_back(std::move(step));
      }
      block.steps = std::move(kept);
    }
  }
  return hoisted;
}

}  // namespace stridescope::engine
