#include "engine/instructions/mbarrier.hpp"

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/mbarrier.hpp"
#include "engine/interpret/progress.hpp"
#include "engine/interpret/undefined_values.hpp"

namespace stridescope::engine {
namespace {

U32 address_of(const Part& part, unsigned lane) { return static_cast<U32>(part.base + part.pattern.offsets[lane]); }

// Makes the checks of any access, and returns the block that holds the barriers, or null outside shared memory.
ThreadBlock* begin_access(Executor& x, const Op& op, const Part& part) {
  if (part.bounds.space != Space::shared) {
    x.reject(op, x.first_lane(), OperandField::mbarrier_block, 0);
    return nullptr;
  }
  if (may_be_undefined(x, op, part)) report_undefined_elements(x, op, part);
  announce(x, op, event_of(x, op, part));
  return &owner_of(x, part.bounds);
}

// The operand is what each lane takes away, the result the word before that, and Op::mode a PhaseEvent::Kind. Observers
// hear of neighbouring lanes together, up to the end of a phase.
void count_down(Executor& x, const Op& op, const Part& part) {
  ThreadBlock* const owner = begin_access(x, op, part);
  if (owner == nullptr) return;
  x.progressed = true;
  PhaseEvent event{
      .warp = &x.warp->info, .site = op.site, .kind = static_cast<PhaseEvent::Kind>(op.mode), .owner = &owner->info};
  for (LaneMask remaining = x.mask; remaining != 0;) {
    const auto lane = static_cast<unsigned>(std::countr_zero(remaining));
    remaining &= remaining - 1;
    const U64 counts = x.lanes<U64>(op.operand(1))[lane];
    event.address = address_of(part, lane);
    event.lanes |= LaneMask{1} << lane;
    x.lanes<U64>(op.result())[lane] = mbarrier::word_at(*owner, event.address);
    event.completes = counts != 0 && mbarrier::count_down(*owner, event.address, counts);
    if (!event.completes && remaining != 0 && address_of(part, std::countr_zero(remaining)) == event.address) continue;
    for (Observer* observer : x.observers) observer->phase(event);
    event.lanes = 0;
  }
}

// The operand is the parity of the phase that should have completed. A warp with nothing else to do ends its turn.
void test_phase(Executor& x, const Op& op, const Part& part) {
  const ThreadBlock* const owner = begin_access(x, op, part);
  if (owner == nullptr) return;
  LaneMask passed = 0;
  for (LaneMask remaining = x.mask; remaining != 0;) {
    const U32 address = address_of(part, std::countr_zero(remaining));
    const U32 current = mbarrier::parity(mbarrier::word_at(*owner, address));
    PhaseEvent event{&x.warp->info, 0, op.site, PhaseEvent::Kind::pass, &owner->info, address};
    for (const unsigned lane : SetBits(remaining)) {
      if (address_of(part, lane) != address) continue;
      remaining &= ~(LaneMask{1} << lane);
      const bool passes = (x.lanes<U32>(op.operand(1))[lane] & 1) != current;
      x.lanes<U32>(op.result())[lane] = passes ? 1 : 0;
      event.lanes |= LaneMask{passes} << lane;
      if (!passes) x.warp->awaited_mbarrier = address;
    }
    passed |= event.lanes;
    if (event.lanes == 0) continue;
    for (Observer* observer : x.observers) observer->phase(event);
  }
  if (passed == x.mask) return;
  note_poll(x, op, part);
  x.warp->poll_site = op.site;
  x.interrupted |=
      std::ranges::none_of(x.warp->paths, [](const Path& path) { return path.state == Path::State::runnable; });
}

// The word is always in shared memory, so nothing waits for the round's second phase.
Address mbarrier_at(Builder& b, const ptx::Operand& operand, AccessKind kind, Order order) {
  const Address address = b.address(operand, space_of(b));
  declare_access(b, kind, {address.base, address.offset, Space::shared, address.origin}, 8, order);
  b.site().scope = Scope::block;
  return address;
}

Value emit_count_down(Builder& b, const ptx::Operand& operand, Value counts,
                      PhaseEvent::Kind kind = PhaseEvent::Kind::arrive) {
  const Value before = b.temporary(RegisterClass::wide);
  Op& op =
      emit_access(b, mbarrier_at(b, operand, AccessKind::atomic, Order::release),
                  {.kind = AccessKind::atomic, .element_bytes = 8}, access_handler<count_down>, {before}, {counts});
  op.opcode = Opcode::other;
  op.mode = static_cast<U32>(kind);
  return before;
}

Value arrive(Builder& b) {
  const bool expects = b.has("expect_tx");
  const Value count = b.operand_count() > 2 && !expects ? b.read(2, ptx::kU32) : b.constant(1);
  Value counts = b.has("arrive_drop") ? compute_each<mbarrier::with_count>(b, {count})
                                      : b.resize(count, RegisterClass::wide, false);
  if (expects)
    counts = b.compute("add.b64", {counts, compute_each<mbarrier::bytes_expected>(b, {b.read(2, ptx::kU32)})});
  return emit_count_down(b, b.operand(1), counts);
}

Value wait(Builder& b) {
  const Value awaited =
      b.has("parity") ? b.read(2, ptx::kU32) : compute_each<mbarrier::parity>(b, {b.read(2, ptx::kB64)});
  const Value passed = b.temporary(RegisterClass::word);
  emit_access(b, mbarrier_at(b, b.operand(1), AccessKind::load, Order::acquire),
              {.kind = AccessKind::load, .polls = true}, access_handler<test_phase>, {passed}, {awaited});
  return b.compute("eq.b32", {passed, b.constant(1)});
}

void expand(Builder& b) {
  if (b.has("inval")) return;
  if (b.has("init")) {
    const Address address = mbarrier_at(b, b.operand(0), AccessKind::store, Order::weak);
    return emit_store(b, address, 8, {compute_each<mbarrier::with_count>(b, {b.read(1, ptx::kU32)})});
  }
  if (b.has("pending_count"))
    return b.assign(b.compute("and.b32", {b.read(1, ptx::kB32), b.constant(mbarrier::kCountMask)}));
  if (b.has("arrive") || b.has("arrive_drop")) return b.assign(arrive(b));
  if (b.has("test_wait") || b.has("try_wait")) return b.assign(wait(b));
  const Value bytes = b.read(1, ptx::kU32);
  emit_count_down(b, b.operand(0),
                  b.has("expect_tx") ? compute_each<mbarrier::bytes_expected>(b, {bytes})
                                     : compute_each<mbarrier::bytes_completed>(b, {bytes}));
}

constexpr InstructionKind kInstructions[] = {
    {"mbarrier", expand,
     "init inval arrive arrive_drop noComplete test_wait try_wait parity pending_count relaxed acquire release cta "
     "cluster shared shared::* expect_tx complete_tx"},
};

}  // namespace

void expand_arrival_of_copies(Builder& b) {
  b.site().kind = SiteKind::mbarrier;
  emit_count_down(b, b.operand(0), b.constant(b.has("noinc") ? 1 : 0, RegisterClass::wide),
                  PhaseEvent::Kind::attach_copies);
}

Family mbarrier_instructions() { return kInstructions; }

}  // namespace stridescope::engine
