// Asynchronous copies. Each moves its data at once; observers hear of the commits and waits, and judge the program by
// those.
#include "engine/instructions/atomic.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/simd/loads_and_stores.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

constexpr unsigned kPieceWords = 4, kPieceBytes = 4 * kPieceWords;

// Loads as many bytes as the second operand says, and fills up with zeros.
void load_prefix(Executor& x, const Op& op) {
  const LaneMask all = x.mask;
  LaneMask whole = 0;
  for (const unsigned lane : SetBits(all)) {
    const U32 size = x.lanes<U32>(op.operand(1))[lane];
    std::array<U32, 4> words{};
    const bool partial =
        size < op.access.bytes() && (size == 0 || read_generic(x, lane, lane_address(x, op, lane),
                                                               std::as_writable_bytes(std::span(words)).first(size)));
    for (unsigned i = 0; partial && i < op.writes; ++i) x.lanes<U32>(op.result(i))[lane] = words[i];
    whole |= LaneMask{!partial} << lane;
  }
  if (whole == 0) return;
  const unsigned unmasked_banks = std::exchange(x.unmasked_banks, whole == all ? x.unmasked_banks : 0);
  x.mask = whole;
  simd::move_handler(op.access, x.width)(x, op);
  x.mask = all;
  x.unmasked_banks = unmasked_banks;
}

void copy_for_each_lane(Builder& b) {
  const std::int64_t bytes = b.operand(2).value;
  if (bytes != 4 && bytes != 8 && bytes != 16) throw Error("it copies 4, 8 or 16 bytes");
  const Address from = b.address(b.operand(1), Space::global), to = b.address(b.operand(0), Space::shared);
  Value size;
  if (b.operand_count() > (b.has("L2::cache_hint") ? 4U : 3U)) {
    const ptx::Operand& limit = b.operand(3);
    const bool is_predicate = limit.is(Kind::reg) && b.body.registers[limit.index].is_predicate();
    size = is_predicate ? b.compute("selp.b32", {b.constant(0), b.constant(bytes), b.read(limit, ptx::kPredicate)})
                        : b.read(limit, ptx::kU32);
  }
  declare_access(b, AccessKind::load, from, bytes);
  const Values words = emit_load(b, from, 4, bytes / 4);
  if (size) {
    b.block().steps.back().reads.push_back(size);
    b.block().steps.back().op.run = load_prefix;
    b.block().steps.back().op.opcode = Opcode::other;
    b.block().steps.back().op.access.picks_lanes = true;
  }
  emit_store(b, to, 4, words);
}

// Runs one half of a bulk copy as an ordinary access. Both halves use the copy's caches.
void move_pieces(Executor& x, Op op, AccessKind kind, Ref addresses, std::span<const Ref> words) {
  const bool loads = kind == AccessKind::load;
  std::array<Ref, kPieceWords + 1> refs{};
  std::ranges::copy(words, refs.begin() + (loads ? 0 : 1));
  (loads ? refs.back() : refs.front()) = addresses;
  op.r = refs.data();
  op.writes = loads ? kPieceWords : 0;
  op.reads = refs.size() - op.writes;
  op.access.kind = kind;
  if (!loads) op.access.space = static_cast<Space>(op.mode);
  x.cached_bounds[op.bounds_cache] = {};
  simd::move_handler(op.access, x.width)(x, op);
}

// The operands are the source, the target and the size, and Op::mode is the target's space. The warp's lanes stand in
// for the copy engine, with the results as their addresses and data.
void move_in_bulk(Executor& x, const Op& op) {
  const LaneMask issuing = x.mask;
  const unsigned unmasked_banks = std::exchange(x.unmasked_banks, 0);
  const Op* const end = x.end;
  const std::span words(op.r + 2, kPieceWords);
  for (const unsigned issuer : SetBits(issuing)) {
    const U64 from = x.lanes<U64>(op.operand(0))[issuer], to = x.lanes<U64>(op.operand(1))[issuer];
    const U64 size = x.lanes<U32>(op.operand(2))[issuer];
    // A card traps on any other size. The limit is past every shared memory.
    if (size % kPieceBytes != 0 || size >= 1 << 20) x.abort(Outcome::End::trap);
    for (U64 done = 0; done < size && x.sm->end == Outcome::End::finished;) {
      x.mask = 0;
      for (const unsigned lane : SetBits(x.warp->info.live)) {
        if (done == size) break;
        x.lanes<U64>(op.result(0))[lane] = from + done;
        x.lanes<U64>(op.result(1))[lane] = to + done;
        x.mask |= LaneMask{1} << lane;
        done += kPieceBytes;
      }
      move_pieces(x, op, AccessKind::load, op.result(0), words);
      move_pieces(x, op, AccessKind::store, op.result(1), words);
    }
  }
  x.loaded_undefined.clear();
  x.end = end;
  x.mask = issuing;
  x.unmasked_banks = unmasked_banks;
}

void copy_in_bulk(Builder& b) {
  if (b.has("prefetch") || b.has("commit_group") || b.has("wait_group")) return;
  const bool to_shared = b.has("mbarrier::complete_tx::bytes");
  const Address to = b.address(b.operand(0), to_shared ? Space::shared : Space::global);
  const Address from = b.address(b.operand(1), to_shared && b.has("global") ? Space::global : Space::shared);
  const auto start_of = [&](const Address& address) {
    return b.compute("add.b64", {b.resize(address.base, RegisterClass::wide, false),
                                 b.constant(address.offset, RegisterClass::wide)});
  };
  const Value size = b.read(2, ptx::kU32);
  declare_access(b, to_shared ? AccessKind::load : AccessKind::store, to_shared ? from : to, kPieceBytes);
  Values scratch = {b.temporary(RegisterClass::wide), b.temporary(RegisterClass::wide)};
  for (unsigned word = 0; word < kPieceWords; ++word) scratch.push_back(b.temporary(RegisterClass::word));
  Op& op = b.emit(move_in_bulk, scratch, {start_of(from), start_of(to), size}, TaintRule::opaque);
  op.access = {.space = from.space, .kind = AccessKind::load, .count = kPieceWords, .picks_lanes = true};
  op.mode = static_cast<U32>(to.space);
  if (!to_shared) return;
  b.add_site("mbarrier.complete_tx", SiteKind::mbarrier);
  emit_mbarrier_completion(b, b.operand(3), size);
}

void copy_asynchronously(Builder& b) {
  if (b.has("bulk")) return copy_in_bulk(b);
  if (b.has("global")) return copy_for_each_lane(b);
  if (b.has("wait_group")) b.site().pending_groups = static_cast<std::uint32_t>(b.operand(0).value);
  emit_fence(b);
  if (b.has("noinc")) emit_mbarrier_arrival(b, b.operand(0));
}

constexpr InstructionKind kInstructions[] = {
    {"cp", copy_asynchronously,
     "async ca cg shared shared::* global commit_group wait_group wait_all mbarrier arrive noinc L2 L2::* bulk "
     "bulk_group mbarrier::complete_tx::bytes prefetch read"},
};

}  // namespace

Family copy_instructions() { return kInstructions; }

}  // namespace stridescope::engine
