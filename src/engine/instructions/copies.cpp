// Asynchronous copies. Each moves its data at once; observers hear of the commits and waits, and judge the program by
// those.
#include "engine/instructions/atomic.hpp"
#include "engine/instructions/bulk_copies.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/mbarrier.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/simd/loads_and_stores.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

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

void copy_asynchronously(Builder& b) {
  if (b.has("prefetch")) return;
  if (b.has("mbarrier")) return expand_arrival_of_copies(b);
  if (b.site().is(SiteKind::bulk_copy)) return expand_bulk_copy(b);
  if (b.site().is(SiteKind::async_copy)) return copy_for_each_lane(b);
  if (b.has("wait_group")) b.site().pending_groups = static_cast<std::uint32_t>(b.operand(0).value);
  emit_fence(b);
}

constexpr InstructionKind kInstructions[] = {
    {"cp", copy_asynchronously,
     "async ca cg shared shared::* global commit_group wait_group wait_all mbarrier arrive noinc L2 L2::* bulk "
     "bulk_group mbarrier::complete_tx::bytes prefetch read multicast::cluster tensor 1d 2d 3d 4d 5d tile im2col "
     "im2col_no_offs reduce add min max inc dec and or xor noftz"},
};

}  // namespace

Family copy_instructions() { return kInstructions; }

}  // namespace stridescope::engine
