// Atomics, fences, and the mbarrier objects that are built from them.
#include "engine/instructions/atomic.hpp"

#include <cstring>

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/progress.hpp"
#include "engine/interpret/transfers.hpp"
#include "engine/interpret/undefined_values.hpp"
#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine {
namespace {

using U16 = std::uint16_t;

struct Effect {
  LaneMask wrote = 0;
  bool changed = false;
};

// Updates memory lane by lane, lowest first. Without kUpdate it is a compare-and-swap.
template <class T, T (*kUpdate)(T, T) = nullptr>
Effect update_lanes(Executor& x, const Op& op, const Part& part) {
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

template <class T>
T exchange(T, T value) {
  return value;
}
U32 increment(U32 old, U32 limit) { return old >= limit ? 0 : old + 1; }
U32 decrement(U32 old, U32 limit) { return old == 0 || old > limit ? limit : old - 1; }
template <class T, auto kFunction>
floating::Bits<T> as_float(floating::Bits<T> a, floating::Bits<T> b) {
  return floating::bits_of(kFunction(std::bit_cast<T>(a), std::bit_cast<T>(b)));
}
U16 add_half(U16 a, U16 b) { return narrow::to_half(narrow::from_half(a) + narrow::from_half(b)); }
U16 add_bfloat(U16 a, U16 b) {
  return narrow::to_bfloat(floating::from_bits(U32{a} << 16) + floating::from_bits(U32{b} << 16));
}
template <auto kFunction>
U32 on_pair(U32 a, U32 b) {
  return integer::join_halves(kFunction(a, b), kFunction(a >> 16, b >> 16));
}

// An mbarrier holds, from the top, the bytes that it waits for, its phase, the arrivals that it expects in each phase,
// and those still pending.
constexpr U64 kCountMask = 0xFFFFF, kPhaseBit = 1ULL << 40;
constexpr unsigned kBytesShift = 41;
U64 new_mbarrier(U32 count) { return (count & kCountMask) * (1 + (1ULL << 20)); }
U64 arrive_at_mbarrier(U64 state, U64 counts) {
  state -= counts;
  const bool completes = (state & kCountMask) == 0 && state >> kBytesShift == 0;
  return completes ? (state ^ kPhaseBit) + (state >> 20 & kCountMask) : state;
}
U64 bytes_completed(U32 bytes) { return U64{bytes} << kBytesShift; }
U64 bytes_expected(U32 bytes) { return -bytes_completed(bytes); }
U32 phase_parity(U64 state) { return (state & kPhaseBit) != 0 ? 1 : 0; }

struct Update {
  std::string_view name;
  Effect (*run)(Executor&, const Op&, const Part&);
};

using namespace integer;
constexpr Update kUpdates[] = {
    {"exch.b32", update_lanes<U32, exchange>},
    {"exch.b64", update_lanes<U64, exchange>},
    {"exch.b128", update_lanes<U64, exchange>},
    {"cas.b16", update_lanes<U16>},
    {"cas.b32", update_lanes<U32>},
    {"cas.b64", update_lanes<U64>},
    {"cas.b128", swap_pairs},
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
    {"add.f16", update_lanes<U16, add_half>},
    {"add.f16x2", update_lanes<U32, on_pair<add_half>>},
    {"add.bf16", update_lanes<U16, add_bfloat>},
    {"add.bf16x2", update_lanes<U32, on_pair<add_bfloat>>},
    {"arrive", update_lanes<U64, arrive_at_mbarrier>},
};

void transfer(Executor& x, const Op& op, const Part& part) {
  const Update& update = kUpdates[op.mode];
  if (may_be_undefined(x, op, part) && !update.name.starts_with("exch")) report_undefined_elements(x, op, part);
  prepare_write(x, op, part);
  const Effect effect = update.run(x, op, part);
  if (effect.changed) {
    x.progressed = true;
    x.warp->polls = {};
    x.warp->repeated_polls = 0;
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
  for (Observer* observer : x.observers) observer->fence(x.warp->info, op.site, x.mask);
}

void fence(Builder& b) {
  // Proxy fences order asynchronous copies, which complete at once here.
  if (b.has("proxy") || b.has("mbarrier_init")) return;
  Site& site = b.site();
  site.is_fence = true;
  site.order = b.has("acquire") ? Order::acquire : b.has("release") ? Order::release : Order::acquire_release;
  site.scope = b.has("cta") || b.has("cluster") ? Scope::block : b.has("sys") ? Scope::system : Scope::device;
  if (site.scope != Scope::block) b.open_gate(Gate::ordered);
  emit_fence(b);
}

Address mbarrier_at(Builder& b, const ptx::Operand& operand, AccessKind kind, Order order) {
  const Address address = b.address(operand, space_of(b));
  declare_access(b, kind, address, 8, order);
  b.site().scope = Scope::block;
  return address;
}

// Returns the state before it.
Value count_down(Builder& b, const ptx::Operand& mbarrier, Value counts, Order order = Order::release) {
  return emit_update(b, "arrive", mbarrier_at(b, mbarrier, AccessKind::atomic, order), ptx::kB64, 1, {counts})[0];
}

Value arrive(Builder& b) {
  const bool expects = b.has("expect_tx");
  const Value count = b.operand_count() > 2 && !expects ? b.read(2, ptx::kU32) : b.constant(1);
  Value counts =
      b.has("arrive_drop") ? compute_each<new_mbarrier>(b, {count}) : b.resize(count, RegisterClass::wide, false);
  if (expects) counts = b.compute("add.b64", {counts, compute_each<bytes_expected>(b, {b.read(2, ptx::kU32)})});
  return count_down(b, b.operand(1), counts);
}

void mbarrier(Builder& b) {
  if (b.has("inval")) return;
  if (b.has("init")) {
    const Address address = mbarrier_at(b, b.operand(0), AccessKind::store, Order::weak);
    return emit_store(b, address, 8, {compute_each<new_mbarrier>(b, {b.read(1, ptx::kU32)})});
  }
  if (b.has("pending_count")) return b.assign(b.compute("and.b32", {b.read(1, ptx::kB32), b.constant(kCountMask)}));
  if (b.has("arrive") || b.has("arrive_drop")) return b.assign(arrive(b));
  if (b.has("complete_tx")) return emit_mbarrier_completion(b, b.operand(0), b.read(1, ptx::kU32));
  if (b.has("expect_tx")) {
    count_down(b, b.operand(0), compute_each<bytes_expected>(b, {b.read(1, ptx::kU32)}), Order::relaxed);
    return;
  }
  const Value state = emit_load(b, mbarrier_at(b, b.operand(1), AccessKind::load, Order::acquire), 8, 1)[0];
  const Value awaited = b.has("parity") ? b.compute("and.b32", {b.read(2, ptx::kU32), b.constant(1)})
                                        : compute_each<phase_parity>(b, {b.read(2, ptx::kB64)});
  b.assign(b.compute("eq.b32", {compute_each<phase_parity>(b, {state}), awaited}, 1));
}

constexpr InstructionKind kInstructions[] = {
    {"atom red", atomic,
     "global shared shared::* relaxed acquire release acq_rel cta cluster gpu sys exch cas add inc dec min max and or "
     "xor noftz v2 v4 v8 L2::*"},
    {"fence membar", fence,
     "sc acq_rel acquire release cta cluster gl gpu sys proxy alias async global shared::* mbarrier_init"},
    {"mbarrier", mbarrier,
     "init inval arrive arrive_drop noComplete test_wait try_wait parity pending_count relaxed acquire release cta "
     "cluster shared shared::* expect_tx complete_tx"},
};

}  // namespace

void emit_fence(Builder& b) { b.emit(announce_fence, {}, {}).opcode = Opcode::fence; }

void emit_mbarrier_arrival(Builder& b, const ptx::Operand& address) {
  count_down(b, address, b.constant(1, RegisterClass::wide));
}

void emit_mbarrier_completion(Builder& b, const ptx::Operand& address, Value bytes) {
  count_down(b, address, compute_each<bytes_completed>(b, {bytes}));
}

Family atomic_instructions() { return kInstructions; }

}  // namespace stridescope::engine
