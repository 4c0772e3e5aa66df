// Atomics and fences.
#include "engine/instructions/atomic.hpp"

#include <cstring>

#include "engine/instructions/bulk_copies.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/progress.hpp"
#include "engine/interpret/transfers.hpp"
#include "engine/interpret/undefined_values.hpp"
#include "engine/semantics/updates.hpp"

namespace stridescope::engine {
namespace {

using namespace updates;

struct Effect {
  LaneMask wrote = 0;
  bool changed = false;
};

// Updates memory lane by lane, lowest first. Without kUpdate it is a compare-and-swap.
template <class T, T (*kUpdate)(T, T) = nullptr>
Effect update_each_lane(Executor& x, const Op& op, const Part& part) {
  using Lane = std::conditional_t<sizeof(T) == 2, U32, T>;
  Effect effect{x.mask};
  for (unsigned element = 0; element < op.access.count; ++element) {
    std::byte* const base = part.data() + element * sizeof(T);
    const Lane* const operands = x.lanes<Lane>(op.operand(1 + element));
    Lane* const results = op.writes != 0 ? x.lanes<Lane>(op.result(element)) : reinterpret_cast<Lane*>(&x.staging);
    for (const unsigned lane : SetBits(x.mask)) {
      T old, updated;
      std::memcpy(&old, base + part.pattern.offsets[lane], sizeof old);
      if (kUpdate == nullptr) {  // Not constant for GCC under UBSan.
        const bool swaps = old == static_cast<T>(operands[lane]);
        updated = swaps ? static_cast<T>(x.lanes<Lane>(op.operand(2))[lane]) : old;
        effect.wrote &= ~(LaneMask{!swaps} << lane);
      } else {
        updated = kUpdate(old, static_cast<T>(operands[lane]));
      }
      std::memcpy(base + part.pattern.offsets[lane], &updated, sizeof updated);
      effect.changed |= updated != old;
      results[lane] = old;
    }
  }
  return effect;
}

// A compare-and-swap of 128 bits, which lie in two registers.
Effect swap_pairs(Executor& x, const Op& op, const Part& part) {
  using Pair = std::array<U64, 2>;
  Effect effect;
  for (const unsigned lane : SetBits(x.mask)) {
    const auto operand = [&](unsigned i) {
      return Pair{x.lanes<U64>(op.operand(i))[lane], x.lanes<U64>(op.operand(i + 1))[lane]};
    };
    Pair old;
    std::memcpy(&old, part.data() + part.pattern.offsets[lane], sizeof old);
    if (const Pair updated = operand(3); old == operand(1)) {
      std::memcpy(part.data() + part.pattern.offsets[lane], &updated, sizeof updated);
      effect.wrote |= LaneMask{1} << lane;
      effect.changed |= updated != old;
    }
    for (unsigned i = 0; i < op.writes; ++i) x.lanes<U64>(op.result(i))[lane] = old[i];
  }
  return effect;
}

template <class T, T (*kUpdate)(T, T)>
bool reduce_each_lane(const Reduction& reduction) {
  const auto* const values = reinterpret_cast<const std::conditional_t<sizeof(T) == 2, U32, T>*>(reduction.values);
  std::byte* const base = reduction.base;
  const std::int32_t* const offsets = reduction.offsets;
  T changes = 0;
  if (reduction.lanes == low_bits(32) && offsets[0] != offsets[1]) {
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < 32; ++lane) {
      T old;
      std::memcpy(&old, base + offsets[lane], sizeof old);
      const T value = kUpdate(old, static_cast<T>(values[lane]));
      std::memcpy(base + offsets[lane], &value, sizeof value);
      changes |= value ^ old;
    }
    return changes != 0;
  }
  for (LaneMask lanes = reduction.lanes; lanes != 0;) {
    const std::int32_t offset = offsets[std::countr_zero(lanes)];
    T value;
    std::memcpy(&value, base + offset, sizeof value);
    // Neighbouring lanes often share a counter, which then need not pass through memory.
    do {
      const T old = std::exchange(value, kUpdate(value, static_cast<T>(values[std::countr_zero(lanes)])));
      changes |= value ^ old;
      lanes &= lanes - 1;
    } while (lanes != 0 && offsets[std::countr_zero(lanes)] == offset);
    std::memcpy(base + offset, &value, sizeof value);
  }
  return changes != 0;
}

struct Updater {
  Effect (*run)(Executor&, const Op&, const Part&);
  Reducer reduce = nullptr;
};

template <class T, T (*kUpdate)(T, T)>
constexpr Updater update_lanes{update_each_lane<T, kUpdate>, reduce_each_lane<T, kUpdate>};

struct Update {
  std::string_view name;
  Updater updater;
};

using namespace integer;
constexpr Update kUpdates[] = {
    {"exch.b32", update_lanes<U32, exchange>},
    {"exch.b64", update_lanes<U64, exchange>},
    {"exch.b128", update_lanes<U64, exchange>},
    {"cas.b16", {update_each_lane<U16>}},
    {"cas.b32", {update_each_lane<U32>}},
    {"cas.b64", {update_each_lane<U64>}},
    {"cas.b128", {swap_pairs}},
    {"add.u32", update_lanes<U32, add>},
    {"add.s32", update_lanes<U32, add>},
    {"add.u64", update_lanes<U64, add>},
    {"add.s64", update_lanes<U64, add>},
    {"inc.u32", update_lanes<U32, increment>},
    {"dec.u32", update_lanes<U32, decrement>},
    {"min.u32", update_lanes<U32, minimum>},
    {"min.s32", update_lanes<S32, minimum>},
    {"min.u64", update_lanes<U64, minimum>},
    {"min.s64", update_lanes<S64, minimum>},
    {"max.u32", update_lanes<U32, maximum>},
    {"max.s32", update_lanes<S32, maximum>},
    {"max.u64", update_lanes<U64, maximum>},
    {"max.s64", update_lanes<S64, maximum>},
    {"and.b32", update_lanes<U32, bit_and>},
    {"or.b32", update_lanes<U32, bit_or>},
    {"xor.b32", update_lanes<U32, bit_xor>},
    {"and.b64", update_lanes<U64, bit_and>},
    {"or.b64", update_lanes<U64, bit_or>},
    {"xor.b64", update_lanes<U64, bit_xor>},
    // In global memory the card flushes subnormal numbers.
    {"add.f32", update_lanes<U32, as_float<float, floating::flushed<floating::add<float>, float, float>>>},
    {"add.f32.shared", update_lanes<U32, as_float<float, floating::add<float>>>},
    {"add.f64", update_lanes<U64, as_float<double, floating::add<double>>>},
    {"add.f16", update_lanes<U16, as_half<floating::add<float>>>},
    {"add.f16x2", update_lanes<U32, on_pair<as_half<floating::add<float>>>>},
    {"add.bf16", update_lanes<U16, as_bfloat<floating::add<float>>>},
    {"add.bf16x2", update_lanes<U32, on_pair<as_bfloat<floating::add<float>>>>},
};

constexpr auto kFloatSum = static_cast<U32>(std::ranges::find(kUpdates, "add.f32", &Update::name) - kUpdates);

const Update& update_of(const Op& op, Space space) {
  const bool keeps_subnormals = op.mode == kFloatSum && space == Space::shared;
  return kUpdates[op.mode + (keeps_subnormals ? 1 : 0)];
}

void log_reduction(Executor& x, const Op& op, const Part& part, Reducer reducer) {
  const auto* const values = x.lanes<std::byte>(op.operand(1));
  const simd::Pattern& pattern = part.pattern;
  if (pattern.fits_narrow)
    return reduce(x, Space::global,
                  {reducer, part.data(), pattern.narrow.data(), values, op.access.element_bytes, x.mask});
  constexpr std::array<std::int32_t, memory::kMaxLanes> kZeros{};
  for (const unsigned lane : SetBits(x.mask))
    reduce(x, Space::global,
           {reducer, part.data() + pattern.offsets[lane], kZeros.data(), values, op.access.element_bytes,
            LaneMask{1} << lane});
}

void transfer(Executor& x, const Op& op, const Part& part) {
  const Update& update = update_of(op, part.bounds.space);
  if (may_be_undefined(x, op, part)) {
    if (!update.name.starts_with("exch")) {
      report_undefined_elements(x, op, part);
    } else if (op.writes != 0) {
      note_undefined_elements(x, op, part);
    }
  }
  prepare_write(x, op, part);
  if (x.sm->reductions != nullptr && part.bounds.space == Space::global)
    return log_reduction(x, op, part, update.updater.reduce);
  const Effect effect = update.updater.run(x, op, part);
  if (effect.changed) {
    note_change(x);
    if (op.access.polls) note_look(x);
  } else if (op.access.polls) {
    note_poll(x, op, part);
  }
  Access event = event_of(x, op, part);
  event.wrote = effect.wrote;
  announce(x, op, event);
}

Values emit_update(Builder& b, std::string_view name, const Address& address, ptx::Type type, unsigned count,
                   const Values& operands) {
  const auto* const update = std::ranges::find(kUpdates, name, &Update::name);
  if (update == std::end(kUpdates)) throw Error("it is not supported on this type");
  Values results(b.site().result_used ? count : 0);
  for (Value& result : results) result = b.temporary(class_of(type));
  const AccessShape shape{.kind = AccessKind::atomic,
                          .element_bytes = static_cast<std::uint8_t>(type.bytes()),
                          .count = static_cast<std::uint8_t>(count),
                          .polls = b.site().result_used};
  emit_access(b, address, shape, access_handler<transfer>, results, operands).mode =
      static_cast<U32>(update - kUpdates);
  return results;
}

bool is_read(const Builder& b, const ptx::Operand& result) {
  bool read = false;
  each_register(result, [&](std::uint32_t reg) { read |= !b.flow.readers[reg].empty(); });
  return read;
}

void atomic(Builder& b) {
  if (b.has("async")) return expand_remote_store(b);
  const std::size_t first = b.instruction().name == "atom" ? 1 : 0;
  const bool is_pair = b.type().bits() == 128;
  const ptx::Type type = is_pair ? ptx::kB64 : b.type();
  const Address address = b.address(b.operand(first), space_of(b));
  const std::string_view operation = b.choice({"exch", "cas", "add", "inc", "dec", "min", "max", "and", "or", "xor"});
  const auto type_name = std::ranges::find_if(b.instruction().modifiers,
                                              [](std::string_view name) { return ptx::type_named(name).has_value(); });
  const std::string_view length = b.choice({"v2", "v4", "v8"});
  const unsigned count = is_pair ? 2 : length.empty() ? 1 : length[1] - '0';
  b.site().result_used = first == 1 && is_read(b, b.operand(0));
  declare_access(b, AccessKind::atomic, address, type.bytes() * count, Order::relaxed);

  Values operands = b.read_vector(b.operand(first + 1), type);
  if (operation == "cas") std::ranges::copy(b.read_vector(b.operand(first + 2), type), std::back_inserter(operands));
  if (operands.size() != (operation == "cas" ? 2 : 1) * count || (operation == "cas" && !length.empty()))
    throw Error("it has the wrong number of values");
  const std::string name = fmt::format("{}.{}{}", operation, *type_name,
                                       type == ptx::kF32 && address.space == Space::shared ? ".shared" : "");
  const Values results = emit_update(b, name, address, type, count, operands);
  if (!results.empty()) b.assign_vector(b.operand(0), results);
}

void announce_fence(Executor& x, const Op& op) {
  note_look(x);
  for (Observer* observer : x.observers) observer->fence(x.warp->info, op.site, x.mask);
}

void fence(Builder& b) {
  if (b.has("proxy")) return b.has("async") ? emit_fence(b) : void();
  // It only prepares the cluster barrier that follows, which passes everything on here.
  if (b.has("mbarrier_init")) return;
  Site& site = b.site();
  site.is_fence = true;
  site.order = b.has("acquire") ? Order::acquire : b.has("release") ? Order::release : Order::acquire_release;
  site.scope = scope_of(b);
  if (site.scope > Scope::cluster) b.open_gate(Gate::ordered);
  emit_fence(b);
}

constexpr InstructionKind kInstructions[] = {
    {"atom red", atomic,
     "global shared shared::* relaxed acquire release acq_rel cta cluster gpu sys exch cas add inc dec min max and or "
     "xor noftz v2 v4 v8 L2::* async mbarrier::complete_tx::bytes"},
    {"fence membar", fence,
     "sc acq_rel acquire release cta cluster gl gpu sys proxy alias async global shared::* mbarrier_init "
     "tensormap::generic async::generic sync_restrict::*"},
};

}  // namespace

bool is_reduction(const Op& op) {
  const Handler handler = op.unguarded != nullptr ? op.unguarded : op.run;
  return op.opcode == Opcode::atomic && handler == access_handler<transfer>(op.access) && op.writes == 0 &&
         op.access.count == 1 && op.access.space != Space::local && kUpdates[op.mode].updater.reduce != nullptr;
}

Reducer reducer_of(const Op& op, Space space) { return update_of(op, space).updater.reduce; }

void emit_fence(Builder& b) { b.emit(announce_fence, {}, {}).opcode = Opcode::fence; }

Family atomic_instructions() { return kInstructions; }

}  // namespace stridescope::engine
