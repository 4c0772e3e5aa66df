// Instructions through which the lanes of a warp exchange values. The first operand of each operation here is what a
// lane contributes, and the second is its member mask.
#include "engine/instructions/warp.hpp"

#include "engine/instructions/common.hpp"

namespace stridescope::engine {
namespace {

constexpr unsigned kLanes = 32;

U32 present_lanes(const Executor& x) { return static_cast<U32>(x.partners != 0 ? x.partners : x.mask); }

template <class T>
std::array<T, kLanes> contributions(const Executor& x, const Op& op) {
  std::array<T, kLanes> values;
  if (x.partners == 0) {
    std::copy_n(x.lanes<T>(op.operand(0)), kLanes, values.begin());
  } else {
    std::copy_n(x.warp->exchanged.begin(), kLanes, values.begin());
  }
  return values;
}

// The result is undefined for a lane that its own mask leaves out.
void check_membership(const Executor& x, const Op& op, Ref member_masks) {
  const U32* const masks = x.lanes<U32>(member_masks);
  if ((member_masks & kBankBits) == kConstantBank && (x.mask & ~LaneMask{masks[0]}) == 0) return;
  for (const unsigned lane : SetBits(x.mask)) {
    if ((masks[lane] >> lane & 1) == 0)
      x.report({.kind = Fault::Kind::barrier_divergence, .site = op.site, .count = 1, .thread = x.thread(lane)});
  }
}

// Calls visit(members, their active lanes) for each distinct member mask.
template <class Visit>
void each_group(const Executor& x, const Op& op, Ref member_masks, Visit visit) {
  check_membership(x, op, member_masks);
  const U32* const masks = x.lanes<U32>(member_masks);
  for (LaneMask remaining = x.mask; remaining != 0;) {
    const U32 members = masks[std::countr_zero(remaining)];
    LaneMask same = remaining;
    if ((member_masks & kBankBits) != kConstantBank) {
      for (const unsigned lane : SetBits(remaining)) same &= ~(LaneMask{masks[lane] != members} << lane);
    }
    remaining &= ~same;
    visit(members & present_lanes(x), same);
  }
}

void write_lanes(const Executor& x, Ref slot, LaneMask lanes, U32 value) {
  for (const unsigned lane : SetBits(lanes)) x.lanes<U32>(slot)[lane] = value;
}

using simd::Shuffle;

// What a lane reads from one that takes no part is undefined.
void note_absent_sources(Executor& x, const Op& op, const simd::Shuffled& shuffled) {
  const U32* const masks = x.lanes<U32>(op.operand(1));
  if ((op.operand(1) & kBankBits) == kConstantBank && (masks[0] & present_lanes(x)) == ~U32{0}) return;
  LaneMask lanes = 0;
  for (const unsigned lane : SetBits(x.mask))
    lanes |= LaneMask{masks[lane] >> lane & ~((masks[lane] & present_lanes(x)) >> shuffled.sources[lane]) & 1} << lane;
  if (lanes == 0) return;
  const auto first = static_cast<unsigned>(std::countr_zero(lanes));
  const Fault fault{
      .kind = Fault::Kind::absent_lane, .site = op.site, .thread = x.thread(first), .offset = shuffled.sources[first]};
  x.loaded_undefined.push_back({op.result(), lanes, {fault}});
  x.end = &op + 1;
}

void shuffle_lanes(Executor& x, const Op& op) {
  check_membership(x, op, op.operand(1));
  const U32* values = x.lanes<U32>(op.operand(0));
  std::array<U32, kLanes> of_present;
  if (x.partners != 0 || present_lanes(x) != ~U32{0}) {
    of_present = contributions<U32>(x, op);
    for (const unsigned lane : SetBits(static_cast<U32>(~present_lanes(x)))) of_present[lane] = 0;
    values = of_present.data();
  }
  U32* const out = x.result<U32>(op.result());
  const simd::Shuffled shuffled = x.simd.shuffle(static_cast<Shuffle>(op.mode), out, values,
                                                 x.lanes<U32>(op.operand(2)), x.lanes<U32>(op.operand(3)));
  if (x.run.check_definedness) note_absent_sources(x, op, shuffled);
  x.commit(op.result(), out);
  if (!x.warp->undefined.empty()) std::ranges::copy(shuffled.sources, x.shuffle_sources.begin());
  if (op.writes > 1) x.set_predicate(op.result(1), shuffled.inside);
}

void vote_lanes(Executor& x, const Op& op) {
  auto votes = static_cast<U32>(x.predicate(op.operand(0)));
  if (x.partners != 0) {
    votes = 0;
    for (const unsigned lane : SetBits(x.partners)) votes |= static_cast<U32>(x.warp->exchanged[lane] & 1) << lane;
  }
  const auto mode = static_cast<Vote>(op.mode);
  LaneMask answers = 0;
  each_group(x, op, op.operand(1), [&](U32 members, LaneMask lanes) {
    const U32 yes = votes & members;
    if (mode == Vote::ballot)
      return lanes == x.mask ? x.broadcast(op.result(), yes) : write_lanes(x, op.result(), lanes, yes);
    const bool answer = mode == Vote::any ? yes != 0 : yes == members || (mode == Vote::uniform && yes == 0);
    answers |= answer ? lanes : 0;
  });
  if (mode != Vote::ballot) x.set_predicate(op.result(), answers);
}

// Op::mode is 1 for match.all.
template <class T>
void match_lanes(Executor& x, const Op& op) {
  const std::array<T, kLanes> values = contributions<T>(x, op);
  LaneMask agreeing = 0;
  each_group(x, op, op.operand(1), [&](U32 members, LaneMask lanes) {
    while (lanes != 0) {
      const T value = values[std::countr_zero(lanes)];
      U32 same = 0;
      for (unsigned lane = 0; lane < kLanes; ++lane) same |= U32{values[lane] == value} << lane;
      const bool all = (same & members) == members;
      agreeing |= all ? lanes & same : 0;
      write_lanes(x, op.result(), lanes & same, op.mode == 0 || all ? same & members : 0);
      lanes &= ~LaneMask{same};
    }
  });
  if (op.writes > 1) x.set_predicate(op.result(1), agreeing);
}

template <class T, T (*kCombine)(T, T)>
void reduce_lanes(Executor& x, const Op& op) {
  const std::array<T, kLanes> values = contributions<T>(x, op);
  each_group(x, op, op.operand(1), [&](U32 members, LaneMask lanes) {
    T total = members != 0 ? values[std::countr_zero(members)] : 0;
    for (const unsigned lane : SetBits(members & (members - 1))) total = kCombine(total, values[lane]);
    write_lanes(x, op.result(), lanes, static_cast<U32>(total));
  });
}

void elect_lane(Executor& x, const Op& op) {
  LaneMask leaders = 0;
  each_group(x, op, op.operand(1), [&](U32 members, LaneMask lanes) {
    write_lanes(x, op.result(), lanes, std::countr_zero(members));
    leaders |= members & -members;
  });
  x.set_predicate(op.result(1), leaders);
}

void read_active_mask(Executor& x, const Op& op) { x.broadcast(op.result(), static_cast<U32>(x.mask)); }

// Observers hear of a meeting once, before any of its lanes goes on.
void announce_meeting(Executor& x, const Op& op) {
  each_group(x, op, op.operand(0), [&](U32 members, LaneMask) {
    if (x.partners != 0 && (x.warp->unannounced & members) == 0) return;
    x.warp->unannounced &= ~LaneMask{members};
    for (Observer* observer : x.observers) observer->warp_synchronised(x.warp->info, op.site, members);
  });
}

// A second result is a predicate. The instruction's last operand is the member mask, except in the old forms.
Op& collective(Builder& b, Handler handler, RegisterClass result, Value contribution, Values more = {},
               TaintRule taint = TaintRule::gather) {
  const Value members = b.has("sync") ? b.read(b.operand_count() - 1, ptx::kB32) : b.constant(~0U);
  if (b.has("sync")) meet_lanes(b, members, contribution);
  Values results = {b.temporary(result)};
  if (b.operand(0).is(ptx::Operand::Kind::pair)) results.push_back(b.temporary(RegisterClass::predicate));
  more.insert(more.begin(), {contribution, members});
  b.emit(handler, results, more, taint);
  const std::size_t step = b.block().steps.size() - 1;
  b.assign_vector(b.operand(0), results);
  return b.block().steps[step].op;
}

void shuffle(Builder& b) {
  Op& op = collective(b, shuffle_lanes, RegisterClass::word, b.read(1, ptx::kB32),
                      {b.read(2, ptx::kB32), b.read(3, ptx::kB32)}, TaintRule::shuffle);
  op.opcode = Opcode::shuffle;
  op.mode = static_cast<U32>(b.has("up")     ? Shuffle::up
                             : b.has("down") ? Shuffle::down
                             : b.has("bfly") ? Shuffle::butterfly
                                             : Shuffle::index);
}

void vote(Builder& b) {
  const Vote mode = b.has("ballot") ? Vote::ballot
                    : b.has("all")  ? Vote::all
                    : b.has("any")  ? Vote::any
                                    : Vote::uniform;
  Op& op = collective(b, vote_lanes, mode == Vote::ballot ? RegisterClass::word : RegisterClass::predicate,
                      b.read(1, ptx::kPredicate));
  op.opcode = Opcode::vote;
  op.mode = static_cast<U32>(mode);
}

void match(Builder& b) {
  collective(b, b.type().bits() == 64 ? match_lanes<U64> : match_lanes<U32>, RegisterClass::word, b.read(1, b.type()))
      .mode = b.has("all") ? 1 : 0;
}

void reduce(Builder& b) {
  using namespace integer;
  if (!b.type().is_integer()) throw Error("it is not supported on this type");
  const bool is_signed = b.type().is_signed();
  Handler handler = reduce_lanes<U32, add>;
  if (b.has("min")) handler = is_signed ? reduce_lanes<S32, minimum> : reduce_lanes<U32, minimum>;
  if (b.has("max")) handler = is_signed ? reduce_lanes<S32, maximum> : reduce_lanes<U32, maximum>;
  if (b.has("and")) handler = reduce_lanes<U32, bit_and>;
  if (b.has("or")) handler = reduce_lanes<U32, bit_or>;
  if (b.has("xor")) handler = reduce_lanes<U32, bit_xor>;
  collective(b, handler, RegisterClass::word, b.read(1, ptx::kB32));
}

void elect(Builder& b) {
  if (!b.operand(0).is(ptx::Operand::Kind::pair)) throw Error("it needs two results");
  collective(b, elect_lane, RegisterClass::word, b.constant(0));
}

void active_mask(Builder& b) {
  const Value mask = b.temporary(RegisterClass::word);
  b.emit(read_active_mask, {mask}, {}).opcode = Opcode::active_mask;
  b.assign(mask);
}

constexpr InstructionKind kInstructions[] = {
    {"shfl", shuffle, "sync up down bfly idx", true},
    {"vote", vote, "sync ballot all any uni", true},
    {"match", match, "sync any all", true},
    {"redux", reduce, "sync add min max and or xor", true},
    {"elect", elect, "sync", true},
    {"activemask", active_mask, ""},
};

}  // namespace

void meet_lanes(Builder& b, Value members, Value exchanged) {
  if (b.scope.ir.width != kLanes) throw Error("it needs a device with warps of {} lanes", kLanes);
  b.open_gate(Gate::collective, members, exchanged ? exchanged : members);
}

void expand_warp_barrier(Builder& b) {
  const Value members = b.read(0, ptx::kB32);
  meet_lanes(b, members);
  b.emit(announce_meeting, {}, {members}, TaintRule::opaque).opcode = Opcode::warp_barrier;
}

Family warp_instructions() { return kInstructions; }

}  // namespace stridescope::engine
