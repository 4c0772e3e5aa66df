#include "frontends/cpu/pass/points.hpp"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>

#include "frontends/cpu/pass/remarks.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

constexpr std::uint64_t kMostTurns = std::uint64_t{1} << 44;
constexpr double kInstructionsOfCall = 4;

// Addresses fold into their accesses, comparisons into their branches, and most casts into nothing.
double instructions_of(const Instruction& instruction, const TargetTransformInfo& target) {
  if (isa<PHINode, GetElementPtrInst, AllocaInst, FreezeInst, BitCastInst, ZExtInst, SExtInst, TruncInst>(instruction))
    return 0;
  if (const auto* branch = dyn_cast<BranchInst>(&instruction)) return branch->isConditional() ? 1 : 0;
  if (isa<CmpInst>(instruction) && instruction.hasOneUser() && isa<BranchInst>(instruction.user_back())) return 0;
  if (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction)) return kInstructionsOfCall;
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction); call && call->getIntrinsicID() == Intrinsic::fmuladd)
    return 2;
  const InstructionCost cost = target.getInstructionCost(&instruction, TargetTransformInfo::TCK_RecipThroughput);
  // The target counts a scalar floating-point operation twice where it knows nothing of the core.
  const bool is_simple = isa<BinaryOperator>(instruction) && !instruction.getType()->isVectorTy() &&
                         instruction.getOpcode() != Instruction::FDiv && !instruction.isIntDivRem();
  return is_simple ? 1 : static_cast<double>(cost.getValue().value_or(1));
}

// Typical of current cores, which differ by a cycle or so.
double latency_of(const Instruction& instruction, const Value* operand) {
  constexpr double kAdd = 3, kMultiply = 4, kDivide = 14, kLoad = 4;
  switch (instruction.getOpcode()) {
    case Instruction::FAdd:
    case Instruction::FSub:
    case Instruction::Mul: return kAdd;
    case Instruction::FMul: return kMultiply;
    case Instruction::Load: return kLoad;
    case Instruction::FDiv: return kDivide;
    default: break;
  }
  if (instruction.isIntDivRem()) return kDivide;
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction); call && call->getIntrinsicID() == Intrinsic::fmuladd)
    return call->getArgOperand(2) == operand ? kAdd : kAdd + kMultiply;
  if (isa<CallBase>(instruction)) return instruction.getType()->isFPOrFPVectorTy() ? kMultiply : 1;
  return isa<PHINode, CastInst, FreezeInst, GetElementPtrInst>(instruction) ? 0 : 1;
}

// An atomic update waits for the one before it, and so does a variable that is loaded and stored in every turn.
double chain_through_memory(const Loop& loop) {
  constexpr double kAtomic = 12, kStoreToLoad = 5;
  double atomics = 0, forwarding = 0;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) atomics += kAtomic;
      const auto* store = dyn_cast<StoreInst>(&instruction);
      const auto* update = store ? dyn_cast<Instruction>(store->getValueOperand()) : nullptr;
      if (!update || !loop.isLoopInvariant(store->getPointerOperand())) continue;
      for (const Value* operand : update->operand_values()) {
        if (getLoadStorePointerOperand(operand) == store->getPointerOperand())
          forwarding = std::max(forwarding, kStoreToLoad + latency_of(*update, operand));
      }
    }
  }
  return std::max(atomics, forwarding);
}

// The longest path from one of the head's variables back to itself.
double chain_cycles(Loop& loop, LoopInfo& loops) {
  constexpr std::size_t kMostVariables = 16;
  BasicBlock* latch = loop.getLoopLatch();
  if (!latch || !loop.isInnermost()) return 0;
  LoopBlocksRPO blocks(&loop);
  blocks.perform(&loops);
  double longest = chain_through_memory(loop);
  std::size_t variables = 0;
  for (PHINode& variable : loop.getHeader()->phis()) {
    if (++variables > kMostVariables) break;
    DenseMap<const Value*, double> ready{{&variable, 0}};
    for (BasicBlock* block : blocks) {
      for (const Instruction& instruction : *block) {
        if (block == loop.getHeader() && isa<PHINode>(instruction)) continue;
        double time = -1;
        for (const Value* operand : instruction.operand_values()) {
          if (const auto known = ready.find(operand); known != ready.end())
            time = std::max(time, known->second + latency_of(instruction, operand));
        }
        if (time >= 0) ready[&instruction] = time;
      }
    }
    longest = std::max(longest, ready.lookup(variable.getIncomingValueForBlock(latch)));
  }
  return longest;
}

bool makes_calls(const Loop& loop) {
  return any_of(loop.blocks(), [](const BasicBlock* block) {
    return block->hasAddressTaken() || any_of(*block, [](const Instruction& instruction) {
             return isa<MemIntrinsic>(instruction) || (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction));
           });
  });
}

}  // namespace

CheckPoint& Points::add(BasicBlock* head, const CheckPoint* parent) {
  const std::uint32_t number = sites_.add_point(name_of_function(function_));
  sites_.point(number).parent = parent ? parent->number : PointRecord::kNoParent;
  return points_.emplace_back(CheckPoint{number, head});
}

Points::Points(Function& function, const Analyses& analyses, SiteTable& sites) : function_(function), sites_(sites) {
  assign_blocks(analyses);
  set_lines(points_.front(), lines_of(function));
  DenseMap<const CheckPoint*, double> accesses;
  for (const BasicBlock& block : function) {
    const CheckPoint* point = owners_.lookup(&block);
    if (!point) continue;
    const auto frequency = [&](const BasicBlock* of) {
      return static_cast<double>(analyses.frequencies.getBlockFreq(of).getFrequency()) + 1;
    };
    const double share = std::min(1.0, frequency(&block) / frequency(point->head));
    for (const Instruction& instruction : block) {
      sites.point(point->number).instructions +=
          static_cast<float>(share * instructions_of(instruction, analyses.target));
      const auto* branch = dyn_cast<BranchInst>(&instruction);
      if (isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction) ||
          (branch && branch->isConditional()))
        accesses[point] += share;
    }
  }
  for (CheckPoint& point : points_) {
    sites.point(point.number).work = point.work = std::max(1L, std::lround(accesses.lookup(&point)));
    if (analyses.loops.isLoopHeader(point.head)) describe_loop(*analyses.loops.getLoopFor(point.head), point, analyses);
  }
}

// Every cycle passes a check point. A block whose address is taken has one too, since it can have only one form.
void Points::assign_blocks(const Analyses& analyses) {
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> back_edges;
  FindFunctionBackedges(function_, back_edges);
  SmallPtrSet<const BasicBlock*, 16> heads;
  for (const auto& [from, to] : back_edges) heads.insert(to);
  for (const DomTreeNode* node : depth_first(analyses.dominators.getRootNode())) {
    BasicBlock* block = node->getBlock();
    const CheckPoint* outer = nullptr;
    // The code after a loop is no part of it.
    for (const DomTreeNode* above = node->getIDom(); above && !outer;) {
      CheckPoint* point = owners_.lookup(above->getBlock());
      const Loop* loop = analyses.loops.getLoopFor(point->head);
      if (!loop || loop->contains(block)) outer = owners_[block] = point;
      above = analyses.dominators.getNode(point->head)->getIDom();
    }
    if (!outer || heads.contains(block) || block->hasAddressTaken()) owners_[block] = &add(block, outer);
  }
}

void Points::set_lines(const CheckPoint& point, const LoopLines& lines) {
  PointRecord& record = sites_.point(point.number);
  record.file = sites_.text(lines.file);
  record.line = lines.first;
  record.last_line = lines.last;
}

void Points::describe_loop(Loop& loop, CheckPoint& point, const Analyses& analyses) {
  unsigned element_bits = 0;
  bool has_vectors = false;
  for (BasicBlock* block : loop.blocks()) {
    if (analyses.loops.getLoopFor(block) != &loop) continue;
    for (Instruction& instruction : *block) {
      has_vectors |= instruction.getType()->isVectorTy();
      if (isa<LoadInst, StoreInst>(instruction))
        element_bits = std::max(element_bits, getLoadStoreType(&instruction)->getScalarSizeInBits());
    }
  }
  set_lines(point, lines_of(loop));
  const VectorRemark remark = has_vectors || !loop.isInnermost() ? VectorRemark{Obstacle::none} : remark_on(loop);
  PointRecord& record = sites_.point(point.number);
  record.chain_cycles = static_cast<float>(chain_cycles(loop, analyses.loops));
  record.vectorized = has_vectors;
  record.obstacle = remark.obstacle;
  record.reason = sites_.text(remark.reason);
  const std::uint64_t vector_bits =
      analyses.target.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector).getFixedValue();
  record.lanes = std::max<std::uint64_t>(1, vector_bits / (element_bits != 0 ? element_bits : 64));

  if (!loop.isInnermost() || !loop.isLoopSimplifyForm() || makes_calls(loop)) return;
  point.latch = loop.getLoopLatch();
  loop.getUniqueExitBlocks(point.exits);
}

std::uint32_t Points::number_for(const BasicBlock* block) const {
  const CheckPoint* point = owners_.lookup(block);
  return (point ? *point : points_.front()).number;
}

Instruction* Points::mark(IRBuilder<>& builder, Value* work) { return builder.Insert(new FreezeInst(work)); }

void Points::charge_whole(const Loop& loop, IRBuilder<>& builder, Value* turns, std::uint32_t accesses) {
  CheckPoint& point = *owners_.lookup(loop.getHeader());
  const auto* known = dyn_cast<ConstantInt>(turns);
  turns = known ? builder.getInt64(known->getLimitedValue(kMostTurns))
                : builder.CreateBinaryIntrinsic(Intrinsic::umin, turns, builder.getInt64(kMostTurns));
  sites_.point(point.number).work = accesses;
  point = {point.number, nullptr, mark(builder, builder.CreateMul(turns, builder.getInt64(accesses))), true};
}

std::uint32_t Points::add_at(IRBuilder<>& builder, Value* work, bool divisible) {
  CheckPoint& point = add(nullptr, owners_.lookup(builder.GetInsertBlock()));
  point.charge = mark(builder, work);
  point.divisible = divisible;
  sites_.point(point.number).work = 1;
  sites_.point(point.number).instructions = 2;
  return point.number;
}

}  // namespace stridescope::cpu
