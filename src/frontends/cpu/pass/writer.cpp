#include "frontends/cpu/pass/writer.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "frontends/cpu/pass/hooks.hpp"

namespace stridescope::cpu {

using namespace llvm;

namespace {

Value* as_word(IRBuilder<>& builder, Value* value) {
  return value->getType()->isPointerTy() ? builder.CreatePtrToInt(value, builder.getInt64Ty())
                                         : builder.CreateZExtOrTrunc(value, builder.getInt64Ty());
}

}  // namespace

Value* Writer::tag(IRBuilder<>& builder, Site site, Value* size, bool writes) {
  if (site.point == Site::kPointOfBlock) site.point = points_.number_for(builder.GetInsertBlock());
  has_sites_by_caller_ |= site.traits.by_caller;
  Value* own = builder.CreateAdd(builder.getInt32(Record::tag_of(sites_.add(site), 1, writes) - 1),
                                 builder.CreateZExtOrTrunc(size, builder.getInt32Ty()));
  return builder.CreateAdd(sites_.first_tag(builder), own);
}

Value* Writer::site_number(IRBuilder<>& builder, const Site& site) {
  return builder.CreateLShr(tag(builder, site, builder.getInt32(1), false), Record::kSiteShift);
}

void Writer::add(IRBuilder<>& builder, Value* address, Value* tag) {
  Value* nowhere = PoisonValue::get(builder.getPtrTy());
  records_.push_back(
      {builder.CreateAlignedStore(address, nowhere, Align(4)), builder.CreateAlignedStore(tag, nowhere, Align(4))});
}

void Writer::access(IRBuilder<>& builder, Value* address, Value* tag, Value* active) {
  address = as_word(builder, address);
  if (active) address = builder.CreateSelect(active, address, builder.getInt64(cpu::control(Op::nothing).address));
  add(builder, address, tag);
}

void Writer::control(IRBuilder<>& builder, Op op, Value* value, Value* argument) {
  Value* word = builder.getInt64(cpu::control(op).address);
  if (value) word = builder.CreateOr(builder.CreateAnd(as_word(builder, value), (1ULL << kOpShift) - 1), word);
  add(builder, word, argument ? argument : builder.getInt32(0));
}

void Writer::keep_together(std::size_t followers, Value* ends_chunk) {
  records_.back().followers = followers;
  if (ends_chunk) records_.back().ends_chunk = new FreezeInst(ends_chunk, "", records_.back().address);
}

void Writer::keep_in_plain_form(std::size_t records) {
  for (Pending& record : MutableArrayRef(records_).take_back(records)) record.in_plain_form = true;
}

SmallVector<Instruction*> Writer::part_forms(ValueToValueMapTy& plain) {
  SmallVector<Instruction*> unwanted;
  for (Instruction* instruction : recording_only_) unwanted.push_back(cast<Instruction>(plain[instruction]));
  for (const Pending& record : std::vector(records_)) {
    const Pending copy{cast<StoreInst>(plain[record.address]), cast<StoreInst>(plain[record.tag]), nullptr,
                       record.followers};
    if (record.in_plain_form) {
      records_.push_back(copy);
    } else {
      unwanted.append({copy.address, copy.tag});
    }
    if (record.ends_chunk) unwanted.push_back(cast<Instruction>(plain[record.ends_chunk]));
  }
  return unwanted;
}

void Writer::write_run(ArrayRef<const Pending*> run) {
  StoreInst* first = run.front()->address;
  IRBuilder<> builder(first);
  Type* pointer = builder.getPtrTy();
  const auto load_cursor = [&] {
    Value* place = builder.CreateLoad(pointer, thread_variable(builder, "__stridescope_cursor", pointer));
    LoadInst* cursor = builder.CreateAlignedLoad(pointer, place, Align(8));
    cursor->setAtomic(AtomicOrdering::Monotonic);
    return std::pair<Value*, Value*>(place, cursor);
  };

  BasicBlock* checking = builder.GetInsertBlock();
  const auto [old_place, old_cursor] = load_cursor();
  static_assert(kChunkBytes == 1 << 16);
  Value* full =
      builder.CreateICmpUGE(builder.CreatePtrToInt(old_cursor, builder.getInt16Ty()), builder.getInt16(kFullAt));
  if (run.front()->ends_chunk) full = builder.CreateOr(full, run.front()->ends_chunk);
  MDNode* rarely = MDBuilder(builder.getContext()).createUnlikelyBranchWeights();
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(full, first, false, rarely));
  call_rare_hook(builder, "__stridescope_refill", {});
  const auto [new_place, new_cursor] = load_cursor();
  BasicBlock* refilled = builder.GetInsertBlock();

  builder.SetInsertPoint(first);
  const auto merged = [&](Value* old_value, Value* new_value) {
    PHINode* phi = builder.CreatePHI(pointer, 2);
    phi->addIncoming(old_value, checking);
    phi->addIncoming(new_value, refilled);
    return phi;
  };
  Value* place = merged(old_place, new_place);
  Value* cursor = merged(old_cursor, new_cursor);
  std::uint64_t offset = 0;
  const auto at = [&](std::uint64_t bytes) { return builder.CreateConstGEP1_64(builder.getInt8Ty(), cursor, bytes); };
  for (const Pending* record : run) {
    builder.SetInsertPoint(record->address);
    record->address->setOperand(1, at(offset));
    record->tag->setOperand(1, at(offset + offsetof(Record, tag)));
    offset += sizeof(Record);
  }
  builder.SetInsertPoint(run.back()->tag->getNextNode());
  builder.CreateAlignedStore(at(offset), place, Align(8))->setAtomic(AtomicOrdering::Release);
}

void Writer::finish(Function& function) {
  DenseMap<const Instruction*, const Pending*> pending;
  for (const Pending& record : records_) pending[record.address] = &record;

  std::vector<std::vector<const Pending*>> runs;
  for (BasicBlock& block : function) {
    bool open = false;
    for (Instruction& instruction : block) {
      if (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction)) open = false;
      const Pending* record = pending.lookup(&instruction);
      if (!record) continue;
      if (!open || record->ends_chunk || runs.back().size() + record->followers >= kMostRecordsAtOnce)
        runs.emplace_back();
      runs.back().push_back(record);
      open = true;
    }
  }
  // Splitting a block moves its tail, so the last run goes first.
  for (const auto& run : reverse(runs)) write_run(run);
}

}  // namespace stridescope::cpu
