#include "frontends/cpu/pass/accesses.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "frontends/cpu/pass/hooks.hpp"
#include "frontends/cpu/pass/names.hpp"
#include "frontends/cpu/pass/traits.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

// Neighbours are merged up to the smallest line, so that a merged access never spans more than two.
constexpr std::uint64_t kLargestMerged = 32;

struct Access {
  Instruction* instruction;
  Value* pointer;
  std::uint64_t bytes;
  Site site;
};

std::optional<Access> plain_access(Instruction& instruction, const Analyses& analyses) {
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction); call && call->getIntrinsicID() == Intrinsic::prefetch) {
    Site site{SiteKind::access, place_of(instruction), name_of_pointee(call->getArgOperand(0))};
    site.traits.prefetch = true;
    return Access{call, call->getArgOperand(0), 1, std::move(site)};
  }
  Value* pointer = getLoadStorePointerOperand(&instruction);
  Type* type = pointer ? getLoadStoreType(&instruction) : nullptr;
  if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    std::tie(pointer, type) = std::pair(update->getPointerOperand(), update->getType());
  } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    std::tie(pointer, type) = std::pair(exchange->getPointerOperand(), exchange->getCompareOperand()->getType());
  }
  if (!pointer || pointer->getType()->getPointerAddressSpace() != 0) return std::nullopt;
  const DataLayout& layout = instruction.getDataLayout();
  const std::uint64_t bytes = layout.getTypeStoreSize(type).getKnownMinValue();
  if (bytes == 0) return std::nullopt;

  Site site{SiteKind::access, place_of(instruction), name_of_pointee(pointer)};
  site.loads = !isa<StoreInst>(instruction);
  site.stores = !isa<LoadInst>(instruction);
  site.element_bytes = layout.getTypeStoreSize(type->getScalarType()).getKnownMinValue();
  add_traits(site, instruction, pointer, analyses);
  return Access{&instruction, pointer, std::min<std::uint64_t>(bytes, Record::kLargestSize), std::move(site)};
}

// Folds an access into the one just before it, where that changes no miss: a store to what was just loaded, or the
// next part of an unrolled or interleaved vector.
bool merge(Access& last, const Access& next, ScalarEvolution& evolution) {
  if (last.site.traits.prefetch || next.site.traits.prefetch) return false;
  if (std::tie(last.site.place.file, last.site.place.line) != std::tie(next.site.place.file, next.site.place.line))
    return false;
  const auto* distance =
      dyn_cast<SCEVConstant>(evolution.getMinusSCEV(evolution.getSCEV(next.pointer), evolution.getSCEV(last.pointer)));
  if (!distance) return false;
  const bool same = distance->isZero() && next.bytes == last.bytes && last.site.stores == 0 && next.site.loads == 0;
  const bool follows = distance->getAPInt() == last.bytes && last.bytes + next.bytes <= kLargestMerged &&
                       (last.site.stores != 0) == (next.site.stores != 0) && last.site.place == next.site.place;
  if (!same && !follows) return false;
  if (follows) last.bytes += next.bytes;
  last.site.loads += next.site.loads;
  last.site.stores += next.site.stores;
  return true;
}

bool may_touch_memory(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (!call) return false;
  const auto* intrinsic = dyn_cast<IntrinsicInst>(call);
  return !(intrinsic && (intrinsic->isAssumeLikeIntrinsic() || intrinsic->getIntrinsicID() == Intrinsic::prefetch)) &&
         !call->onlyAccessesInaccessibleMemory();
}

void record(IRBuilder<>& builder, const Access& access, Value* address, Writer& writer) {
  // A prefetch may name any address at all, which must not read as a record of another kind.
  if (access.site.traits.prefetch) {
    address = builder.CreateAnd(builder.CreatePtrToInt(address, builder.getInt64Ty()),
                                (std::uint64_t{1} << Record::kAddressBits) - 1);
  }
  Site site = access.site;
  site.point = writer.points().number_for(access.instruction->getParent());
  writer.access(builder, address, writer.tag(builder, site, builder.getInt32(access.bytes), site.stores != 0));
}

void record(BranchInst& branch, bool has_short_arms, Writer& writer) {
  auto* condition = dyn_cast<Instruction>(branch.getCondition());
  Site site{SiteKind::branch, place_of(condition && isa<CmpInst>(condition) ? *condition : branch)};
  site.traits.has_short_arms = has_short_arms;
  IRBuilder<> builder(&branch);
  Value* taken = builder.CreateZExt(builder.CreateFreeze(branch.getCondition()), builder.getInt32Ty());
  writer.leave_out_of_plain_form(
      call_rare_hook(builder, "__stridescope_branch", {writer.site_number(builder, site), taken}));
}

struct AffineLoop {
  Loop* loop;
  const SCEV* backedges;
  std::size_t before_exit = 0;  // The accesses that the last iteration still makes.
  std::vector<Access> accesses;
  std::vector<std::pair<const SCEV*, const SCEV*>> streams;  // Each access's first address and stride.
};

using AccessesByBlock = MapVector<BasicBlock*, std::vector<Access>>;

// A loop whose length is known on entry, and whose every access runs once an iteration and moves by a fixed stride.
std::optional<AffineLoop> as_affine(Loop& loop, const AccessesByBlock& accesses, const Analyses& analyses) {
  ScalarEvolution& evolution = analyses.evolution;
  BasicBlock* latch = loop.getLoopLatch();
  // Unrolling can leave the exit in the middle.
  BasicBlock* exiting = loop.getExitingBlock();
  if (!loop.isInnermost() || !latch || !exiting || !analyses.dominators.dominates(exiting, latch)) return std::nullopt;
  const SCEV* backedges = evolution.getBackedgeTakenCount(&loop);
  if (isa<SCEVCouldNotCompute>(backedges)) return std::nullopt;
  Type* word = Type::getInt64Ty(latch->getContext());
  AffineLoop affine{&loop, evolution.getTruncateOrZeroExtend(backedges, word)};

  SmallVector<BasicBlock*> blocks;
  for (BasicBlock* block : loop.blocks()) {
    if (any_of(*block, may_touch_memory)) return std::nullopt;
    const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    if (block->hasAddressTaken() || (branch && depends_on_data(*branch, analyses))) return std::nullopt;
    if (!accesses.contains(block)) continue;
    if (!analyses.dominators.dominates(block, latch)) return std::nullopt;
    blocks.push_back(block);
  }
  sort(blocks, [&](BasicBlock* a, BasicBlock* b) { return analyses.dominators.properlyDominates(a, b); });
  for (BasicBlock* block : blocks) {
    append_range(affine.accesses, accesses.find(block)->second);
    if (analyses.dominators.dominates(block, exiting)) affine.before_exit = affine.accesses.size();
  }
  if (affine.accesses.empty() || affine.accesses.size() > kMostStreams) return std::nullopt;

  for (const Access& access : affine.accesses) {
    const SCEV* address = evolution.getSCEV(access.pointer);
    const auto* moving = dyn_cast<SCEVAddRecExpr>(address);
    if (access.instruction->isAtomic()) return std::nullopt;
    if (evolution.isLoopInvariant(address, &loop)) {
      affine.streams.emplace_back(address, evolution.getZero(word));
    } else if (moving && moving->getLoop() == &loop && moving->isAffine()) {
      affine.streams.emplace_back(moving->getStart(), moving->getStepRecurrence(evolution));
    } else {
      return std::nullopt;
    }
  }
  return affine;
}

bool record(const AffineLoop& affine, const Analyses& analyses, Writer& writer) {
  BasicBlock* before = affine.loop->getLoopPreheader();
  if (!before) return false;
  Instruction* entry = before->getTerminator();
  SCEVExpander expander(analyses.evolution, entry->getDataLayout(), "stridescope", false);
  const auto is_safe = [&](const SCEV* value) { return expander.isSafeToExpandAt(value, entry); };
  if (!is_safe(affine.backedges) || !all_of(make_first_range(affine.streams), is_safe) ||
      !all_of(make_second_range(affine.streams), is_safe)) {
    return false;
  }

  IRBuilder<> builder(entry);
  const auto expand = [&](const SCEV* value) { return expander.expandCodeFor(value, value->getType(), entry); };
  const auto write_loop = [&](std::size_t streams, Value* iterations, Value* first) {
    Value* is_long = first ? nullptr : builder.CreateICmpUGE(iterations, builder.getInt64(kLongLoop));
    writer.control(builder, Op::loop, iterations, builder.getInt32(streams));
    writer.keep_together(2 * streams, is_long);
    for (std::size_t i = 0; i < streams; ++i) {
      Value* address = expand(affine.streams[i].first);
      Value* stride = builder.CreateSExtOrTrunc(expand(affine.streams[i].second), builder.getInt64Ty());
      if (first) address = builder.CreatePtrAdd(address, builder.CreateMul(first, stride));
      record(builder, affine.accesses[i], address, writer);
      writer.access(builder, stride, builder.getInt32(0));
    }
  };
  Value* backedges = expand(affine.backedges);
  writer.points().charge_whole(*affine.loop, builder, builder.CreateAdd(backedges, builder.getInt64(1)),
                               affine.streams.size());
  const bool ends_whole = affine.before_exit == affine.streams.size();
  write_loop(affine.streams.size(), builder.CreateAdd(backedges, builder.getInt64(ends_whole)), nullptr);
  if (!ends_whole && affine.before_exit != 0) write_loop(affine.before_exit, builder.getInt64(1), backedges);
  return true;
}

}  // namespace

void record_accesses(ArrayRef<Instruction*> instructions, const Analyses& analyses, Writer& writer) {
  AccessesByBlock accesses;
  SmallVector<std::pair<BranchInst*, bool>> branches;
  bool adjacent = false;
  for (Instruction* instruction : instructions) {
    if (auto* branch = dyn_cast<BranchInst>(instruction); branch && depends_on_data(*branch, analyses)) {
      branches.emplace_back(branch, has_short_arms(*branch, analyses.loops));
    }
    if (may_touch_memory(*instruction) || instruction->isTerminator()) adjacent = false;
    std::optional<Access> access = plain_access(*instruction, analyses);
    if (!access) continue;
    std::vector<Access>& block = accesses[instruction->getParent()];
    if (!adjacent || !merge(block.back(), *access, analyses.evolution)) block.push_back(std::move(*access));
    adjacent = true;
  }

  for (Loop* loop : analyses.loops.getLoopsInPreorder()) {
    const std::optional<AffineLoop> affine = as_affine(*loop, accesses, analyses);
    if (!affine || !record(*affine, analyses, writer)) continue;
    for (BasicBlock* block : loop->blocks()) accesses[block].clear();
  }
  for (const std::vector<Access>& block : make_second_range(accesses)) {
    for (const Access& access : block) {
      IRBuilder<> builder(access.instruction);
      record(builder, access, access.pointer, writer);
    }
  }
  for (const auto& [branch, is_short] : branches) record(*branch, is_short, writer);
}

}  // namespace stridescope::cpu
