#include "frontends/cpu/pass/forms.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "frontends/cpu/pass/hooks.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

// Assembly that defines a label cannot stand twice in one file.
bool can_be_copied(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (instruction.getType()->isTokenTy() || isa<CallBrInst>(instruction) || (call && call->cannotDuplicate()))
    return false;
  const auto* assembly = call ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
  if (!assembly) return true;
  SmallVector<StringRef> statements;
  SplitString(assembly->getAsmString(), statements, "\n;");
  return none_of(statements, [](StringRef statement) {
    const StringRef label = statement.ltrim().take_while([](char c) { return isAlnum(c) || c == '_' || c == '.'; });
    return statement.ltrim().drop_front(label.size()).starts_with(":") && !all_of(label, isDigit);
  });
}

class Forms {
 public:
  Forms(Function& function, Writer& writer, SiteTable& sites)
      : function_(function),
        writer_(writer),
        sites_(sites),
        has_two_(all_of(instructions(function), can_be_copied)),
        rarely_(MDBuilder(function.getContext()).createUnlikelyBranchWeights()) {}

  void add(std::deque<CheckPoint>& points) {
    // Heads are split last, so that the blocks that the points name still hold what they did.
    for (CheckPoint& point : points) {
      if (point.latch && has_two_) count_in_register(point);
    }
    for (const CheckPoint& point : points) {
      if (point.charge) check_at_marker(point);
    }
    for (const CheckPoint& point : points) {
      if (point.head) check_at_head(point);
    }
    if (has_two_) copy_blocks();
  }

 private:
  struct Counter {
    Value *meter, *number, *address;
  };
  struct RegisterLoop {
    PHINode* count;
    BranchInst* again;
    std::vector<StoreInst*> stores;
  };

  Counter counter_of(IRBuilder<>& builder, const CheckPoint& point) const {
    Value* meter =
        builder.CreateLoad(builder.getPtrTy(), thread_variable(builder, "__stridescope_meter", builder.getPtrTy()));
    Value* first = builder.CreateZExt(sites_.first_counter(builder), builder.getInt64Ty());
    Value* own = builder.getInt64(point.number % kCounters);
    Value* address =
        builder.CreateConstGEP1_64(builder.getInt8Ty(), builder.CreateGEP(builder.getInt64Ty(), meter, first),
                                   offsetof(Meter, counters) + point.number % kCounters * sizeof(std::int64_t));
    return {meter, builder.CreateAdd(first, own), address};
  }

  // The loop gets an outer head for its check point. The plain form goes round by the inner one while its count lasts.
  void count_in_register(CheckPoint& point) {
    BasicBlock* inner = point.head;
    LLVMContext& context = function_.getContext();
    BasicBlock* outer = BasicBlock::Create(context, "", &function_, inner);
    BasicBlock* turn = BasicBlock::Create(context, "", &function_, point.latch->getNextNode());
    BasicBlock* expired = BasicBlock::Create(context, "", &function_, turn->getNextNode());
    BasicBlock* before = nullptr;
    for (BasicBlock* predecessor : predecessors(inner)) {
      if (predecessor != point.latch) before = predecessor;
    }
    before->getTerminator()->replaceSuccessorWith(inner, outer);
    point.latch->getTerminator()->replaceSuccessorWith(inner, turn);

    IRBuilder<> builder(outer);
    builder.SetCurrentDebugLocation(point.latch->getTerminator()->getDebugLoc());
    for (PHINode& variable : inner->phis()) {
      Value *first = variable.getIncomingValueForBlock(before), *next = variable.getIncomingValueForBlock(point.latch);
      PHINode* resumed = builder.CreatePHI(variable.getType(), 2);
      resumed->addIncoming(first, before);
      resumed->addIncoming(next, expired);
      variable.removeIncomingValueIf([](unsigned) { return true; }, false);
      variable.addIncoming(resumed, outer);
      variable.addIncoming(next, turn);
    }
    builder.CreateBr(inner);

    builder.SetInsertPoint(inner, inner->begin());
    RegisterLoop loop{builder.CreatePHI(builder.getInt64Ty(), 2)};
    builder.SetInsertPoint(turn);
    builder.SetCurrentDebugLocation(point.latch->getTerminator()->getDebugLoc());
    Value* left = builder.CreateSub(loop.count, builder.getInt64(point.work));
    loop.count->addIncoming(PoisonValue::get(builder.getInt64Ty()), outer);
    loop.count->addIncoming(left, turn);
    loop.again = builder.CreateCondBr(builder.CreateIsNeg(left), expired, inner, rarely_);
    builder.SetInsertPoint(expired);
    builder.CreateBr(outer);
    point.exits.push_back(expired);
    for (BasicBlock* exit : point.exits) {
      builder.SetInsertPoint(exit, exit->getFirstInsertionPt());
      loop.stores.push_back(builder.CreateStore(loop.count, counter_of(builder, point).address));
    }
    point.head = outer;
    register_loops_[&point] = std::move(loop);
  }

  // Ends the block before `rest` with the check.
  void check(const CheckPoint& point, Instruction* rest, Value* work) {
    BasicBlock* checking = rest->getParent();
    BasicBlock* body = checking->splitBasicBlock(rest);
    BasicBlock* asking = BasicBlock::Create(function_.getContext(), "", &function_, body);
    IRBuilder<> builder(checking->getTerminator());
    const Counter counter = counter_of(builder, point);
    Value* left = builder.CreateSub(builder.CreateLoad(builder.getInt64Ty(), counter.address), work);
    builder.CreateStore(left, counter.address);
    static_assert(offsetof(Meter, threshold) == 0);
    Value* is_due = builder.CreateICmpSLT(left, builder.CreateLoad(builder.getInt64Ty(), counter.meter));
    BranchInst* due = builder.CreateCondBr(is_due, asking, body, rarely_);
    due->getNextNode()->eraseFromParent();

    builder.SetInsertPoint(asking);
    Value* number = builder.CreateTrunc(counter_of(builder, point).number, builder.getInt32Ty());
    if (point.divisible) number = builder.CreateOr(number, kDivisible);
    Value* answer = call_rare_hook(builder, "__stridescope_check", {number, work}, builder.getInt8Ty());
    BranchInst* records = builder.CreateCondBr(builder.CreateIsNotNull(answer), body, body);
    shared_.insert(checking);
    shared_.insert(asking);
    to_plain_form_.insert(to_plain_form_.end(), {due, records});
  }

  void check_at_marker(const CheckPoint& point) {
    Instruction* marker = point.charge;
    marker->getParent()->splitBasicBlock(marker);
    check(point, marker->getNextNode(), marker->getOperand(0));
    marker->eraseFromParent();
  }

  void check_at_head(const CheckPoint& point) {
    const bool is_entry = point.head->isEntryBlock();
    Instruction* rest = &*(is_entry ? point.head->getFirstNonPHIOrDbgOrAlloca() : point.head->getFirstInsertionPt());
    check(point, rest, ConstantInt::get(Type::getInt64Ty(function_.getContext()), point.work));
    const auto loop = register_loops_.find(&point);
    if (loop == register_loops_.end()) return;
    // The runtime may have changed the counter, so the count is read afresh.
    IRBuilder<> builder(rest);
    loop->second.count->setIncomingValue(0,
                                         builder.CreateLoad(builder.getInt64Ty(), counter_of(builder, point).address));
  }

  void copy_blocks() {
    SmallVector<BasicBlock*> originals, copies;
    for (BasicBlock& block : function_) {
      if (!shared_.contains(&block)) originals.push_back(&block);
    }
    ValueToValueMapTy plain;
    for (BasicBlock* block : originals)
      plain[block] = copies.emplace_back(CloneBasicBlock(block, plain, "", &function_));
    for (BasicBlock* block : shared_) {
      for (PHINode& variable : block->phis()) {
        for (unsigned i = 0, edges = variable.getNumIncomingValues(); i < edges; ++i) {
          Value* copy = plain.lookup(variable.getIncomingValue(i));
          variable.addIncoming(copy ? copy : variable.getIncomingValue(i),
                               cast<BasicBlock>(plain[variable.getIncomingBlock(i)]));
        }
      }
    }
    remapInstructionsInBlocks(copies, plain);
    for (BranchInst* branch : to_plain_form_) branch->setSuccessor(1, cast<BasicBlock>(plain[branch->getSuccessor(1)]));

    SmallVector<Instruction*> unwanted = writer_.part_forms(plain);
    for (const RegisterLoop& loop : make_second_range(register_loops_)) {
      append_range(unwanted, loop.stores);
      loop.again->setCondition(ConstantInt::getTrue(function_.getContext()));
    }
    join_values(originals, plain);
    SmallVector<WeakTrackingVH> operands;
    for (Instruction* instruction : unwanted) {
      for (Value* operand : instruction->operand_values()) {
        if (isa<Instruction>(operand)) operands.emplace_back(operand);
      }
      instruction->eraseFromParent();
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(operands);
  }

  // A value that is used beyond a check point may have come from either form.
  void join_values(ArrayRef<BasicBlock*> originals, ValueToValueMapTy& plain) {
    const DominatorTree dominators(function_);
    SmallVector<std::pair<Instruction*, Instruction*>> pairs;
    for (BasicBlock* block : originals) {
      for (Instruction& instruction : *block) pairs.emplace_back(&instruction, cast<Instruction>(plain[&instruction]));
    }
    SSAUpdater updater;
    for (const auto& [original, copy] : pairs) {
      SmallVector<Use*> beyond;
      for (Instruction* definition : {original, copy}) {
        for (Use& use : definition->uses()) {
          const auto* user = cast<Instruction>(use.getUser());
          const bool is_local = user->getParent() == definition->getParent() && !isa<PHINode>(user);
          if (!is_local && !dominators.dominates(definition, use)) beyond.push_back(&use);
        }
      }
      if (beyond.empty()) continue;
      updater.Initialize(original->getType(), "");
      updater.AddAvailableValue(original->getParent(), original);
      updater.AddAvailableValue(copy->getParent(), copy);
      for (Use* use : beyond) updater.RewriteUse(*use);
    }
  }

  Function& function_;
  Writer& writer_;
  SiteTable& sites_;
  bool has_two_;
  MDNode* rarely_;
  SmallSetVector<BasicBlock*, 16> shared_;
  std::vector<BranchInst*> to_plain_form_;  // Each one's second successor.
  MapVector<const CheckPoint*, RegisterLoop> register_loops_;
};

}  // namespace

void add_plain_form(Function& function, Points& points, Writer& writer, SiteTable& sites) {
  Forms(function, writer, sites).add(points.all());
}

}  // namespace stridescope::cpu
