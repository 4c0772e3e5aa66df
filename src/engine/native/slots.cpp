#include "engine/native/slots.hpp"

#include <algorithm>
#include <utility>

#include "engine/native/lane_functions.hpp"

namespace stridescope::engine::native {

Slots::Slots(const Code& code, unsigned width) : layouts_(code.layouts), width_(width) {
  for (const Ref bank : {kWarpBank, kScratchBank}) {
    first_[bank] = size();
    const BankLayout& layout = layouts_[bank];
    for (Ref at = 0; at < layout.end; at += at < layout.wide_from         ? 4 * width
                                            : at < layout.predicates_from ? 8 * width
                                                                          : 8)
      slots_.push_back(at | bank);
  }
}

RegisterClass Slots::kind(Ref slot) const {
  const BankLayout& layout = layouts_[slot & kBankBits];
  return slot < layout.wide_from         ? RegisterClass::word
         : slot < layout.predicates_from ? RegisterClass::wide
                                         : RegisterClass::predicate;
}

std::uint32_t Slots::index(Ref slot) const {
  const BankLayout& layout = layouts_[slot & kBankBits];
  const Ref at = slot & ~kBankBits, words = std::min(at, layout.wide_from),
            others = std::min(at, layout.predicates_from);
  return first_[slot & kBankBits] + words / (4 * width_) + (others - words) / (8 * width_) + (at - others) / 8;
}

Liveness::Liveness(const Kernel& kernel, const Slots& slots, Of what)
    : kernel_(kernel), slots_(slots), what_(what), at_start_(kernel.basic_blocks.size(), SlotSet(slots.size())) {
  for (bool changed = true; changed;) {
    changed = false;
    for (auto index = static_cast<std::uint32_t>(at_start_.size()); index-- != 0;) {
      const CodeBlock& block = kernel.code->blocks[index];
      SlotSet live = at_end(index);
      for (const Op* op = block.end; op != block.begin;) step_back(*--op, live);
      if (block.gate == Gate::collective) read(block.exchanged, live);
      if (block.gate == Gate::collective || block.gate == Gate::ordered_if_global) read(block.gate_operand, live);
      for (std::uint32_t scratch = slots.lasting(); scratch < slots.size(); ++scratch) live.set(scratch, false);
      changed |= live != at_start_[index];
      at_start_[index] = std::move(live);
    }
  }
}

void Liveness::read(Ref slot, SlotSet& live) const {
  if (!is_constant(slot)) live.set(slots_.index(slot), true);
}

SlotSet Liveness::at_end(std::uint32_t block) const {
  SlotSet live(slots_.size());
  for (const std::uint32_t next : kernel_.basic_blocks[block].successors) live.add(at_start_[next]);
  const CodeBlock& code = kernel_.code->blocks[block];
  if (code.exit == Exit::branch || code.exit == Exit::indirect) read(code.condition, live);
  return live;
}

void Liveness::step_back(const Op& op, SlotSet& live) const {
  const bool passes_on = op.opcode == Opcode::mov_b32 || op.opcode == Opcode::select_b32;
  const bool reads =
      what_ == Of::values || (passes_on ? live.has(slots_.index(op.result())) : !ignores_nan_payloads(op.opcode));
  for (unsigned i = 0; i < op.writes && !is_guarded(op); ++i) live.set(slots_.index(op.result(i)), false);
  for (unsigned i = 0; i < op.reads && reads; ++i) read(op.operand(i), live);
  if (is_guarded(op)) read(op.guard, live);
}

}  // namespace stridescope::engine::native
