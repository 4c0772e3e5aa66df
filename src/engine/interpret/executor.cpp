#include "engine/interpret/executor.hpp"

namespace stridescope::engine {
namespace {

const simd::Pattern kNoPattern;

}  // namespace

Executor::Executor(LaunchState& run, std::vector<Observer*> observers)
    : width(run.kernel.warp_width),
      run(run),
      simd(simd::primitives()),
      observers(std::move(observers)),
      counts(run.code.blocks.size()),
      pattern_caches(run.code.pattern_caches, {&kNoPattern}),
      cached_bounds(run.code.bounds_caches),
      checked_loads(run.code.bounds_caches),
      lookaheads(run.code.bounds_caches),
      scratch(divide_up(run.code.scratch_bytes, sizeof(CacheLine))) {
  // A slot's bank bits are part of its number, so each base leaves them out.
  banks[kScratchBank] = reinterpret_cast<std::uintptr_t>(scratch.data()) - kScratchBank;
  banks[kConstantBank] = reinterpret_cast<std::uintptr_t>(run.constants.data()) - kConstantBank;
}

void Executor::report(const Fault& fault) const {
  const auto [known, added] = sm->faults.try_emplace(key_of(fault), fault);
  if (!added) known->second.count += fault.count;
}

void Executor::abort(Outcome::End reason) {
  if (sm->end == Outcome::End::finished) sm->end = reason;
  interrupted = true;
}

void Executor::reject(const Op& op, unsigned lane, OperandField field, std::int64_t value) {
  using enum OperandField;
  report({.kind = Fault::Kind::invalid_operand,
          .site = op.site,
          .count = 1,
          .thread = thread(lane),
          .offset = value,
          .field = field});
  if (field == copy_address || field == tile_address || field == map_address)
    return abort(Outcome::End::misaligned_address);
  abort(field == descriptor_a || field == descriptor_b ? Outcome::End::illegal_address
                                                       : Outcome::End::illegal_instruction);
}

void run_prologue(Executor& x) {
  x.mask = low_bits(x.width);
  x.unmasked_banks = 1U << kConstantBank;
  for (const Op& op : std::span(x.run.code.ops).first(x.run.code.prologue_ops)) op.run(x, op);
}

void run_guarded(Executor& x, const Op& op) {
  const LaneMask all = x.mask;
  const LaneMask chosen = all & (op.guard_negated ? ~x.predicate(op.guard) : x.predicate(op.guard));
  if (chosen == 0) return;
  const unsigned unmasked_banks = x.unmasked_banks;
  x.mask = chosen;
  if (chosen != all) x.unmasked_banks = 0;
  op.unguarded(x, op);
  x.mask = all;
  x.unmasked_banks = unmasked_banks;
}

}  // namespace stridescope::engine
