#include "frontends/cpu/pass/traits.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontends/cpu/pass/names.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

constexpr std::size_t kMostSteps = 64;

// Whether one of the values is computed from something that `is_source` accepts. It follows a value through a variable
// in memory, and from a parameter to the function's calls of itself.
bool comes_from(SmallVector<const Value*> work, const Loop* loop, function_ref<bool(const Value*)> is_source) {
  SmallPtrSet<const Value*, 32> seen;
  while (!work.empty() && seen.size() < kMostSteps) {
    const Value* value = work.pop_back_val();
    if (is_source(value)) return true;
    if (const auto* parameter = dyn_cast<Argument>(value); parameter && !loop && seen.insert(value).second) {
      for (const User* user : parameter->getParent()->users()) {
        const auto* call = dyn_cast<CallBase>(user);
        if (call && call->getFunction() == parameter->getParent() && parameter->getArgNo() < call->arg_size())
          work.push_back(call->getArgOperand(parameter->getArgNo()));
      }
    }
    const auto* step = dyn_cast<Instruction>(value);
    if (!step || (loop && !loop->contains(step)) || !seen.insert(step).second) continue;
    append_range(work, step->operand_values());
    const auto* load = dyn_cast<LoadInst>(step);
    if (!load || load->getPointerOperand()->hasNUsesOrMore(kMostSteps)) continue;
    // An element that is updated in place passes nothing on to the next turn.
    if (loop && !loop->isLoopInvariant(load->getPointerOperand())) continue;
    for (const User* user : load->getPointerOperand()->users()) {
      const auto* store = dyn_cast<StoreInst>(user);
      if (store && store->getPointerOperand() == load->getPointerOperand() &&
          store->getFunction() == load->getFunction())
        work.push_back(store->getValueOperand());
    }
  }
  return false;
}

bool is_leaf(const Function& function) {
  return all_of(function, [](const BasicBlock& block) {
    return all_of(block, [](const Instruction& instruction) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      return !call || isa<IntrinsicInst>(call) || call->isInlineAsm() || call->doesNotReturn();
    });
  });
}

bool is_returned(const LoadInst& load) {
  SmallVector<const Value*> results;
  for (const BasicBlock& block : *load.getFunction()) {
    const auto* exit = dyn_cast<ReturnInst>(block.getTerminator());
    if (exit && exit->getReturnValue()) results.push_back(exit->getReturnValue());
  }
  return comes_from(results, nullptr, [&](const Value* value) { return value == &load; });
}

// rows[i][j] in a loop over i.
bool walks_column_of_rows(Value* pointer, const Loop& loop, ScalarEvolution& evolution) {
  auto* row = dyn_cast<LoadInst>(getUnderlyingObject(pointer));
  if (!row || !loop.contains(row)) return false;
  const auto* slot = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(row->getPointerOperand()));
  const SCEV* column = evolution.getMinusSCEV(evolution.getSCEV(pointer), evolution.getSCEV(row));
  return slot && slot->getLoop() == &loop && !isa<SCEVConstant, SCEVCouldNotCompute>(column) &&
         evolution.isLoopInvariant(column, &loop) &&
         (!loop.getParentLoop() || !evolution.isLoopInvariant(column, loop.getOutermostLoop()));
}

}  // namespace

void add_traits(Site& site, Instruction& access, Value* pointer, const Analyses& analyses) {
  constexpr std::size_t kMostBlocksOfHelper = 48;
  const Function& function = *access.getFunction();
  const Loop* loop = analyses.loops.getLoopFor(access.getParent());
  const auto* load = dyn_cast<LoadInst>(&access);
  SiteTraits& traits = site.traits;
  traits.chained = load && comes_from({pointer}, loop, [&](const Value* value) { return value == load; });
  traits.steps = isa<SCEVAddRecExpr>(analyses.evolution.getSCEV(pointer));
  traits.column_of_rows = loop && !traits.chained && walks_column_of_rows(pointer, *loop, analyses.evolution);
  if (loop) site.caller = call_made_by(loop->getParentLoop() ? *loop->getParentLoop() : *loop, access);

  if ((loop && loop->getParentLoop()) || function.size() > kMostBlocksOfHelper || site.place.file.empty()) return;
  traits.by_caller =
      is_leaf(function) && comes_from({pointer}, nullptr, [](const Value* value) { return isa<Argument>(value); });
  traits.returns_link = traits.by_caller && load && is_returned(*load);
}

bool is_chained_call(const CallBase& call, const LoopInfo& loops) {
  const Loop* loop = loops.getLoopFor(call.getParent());
  SmallVector<const Value*> arguments(call.arg_begin(), call.arg_end());
  return loop && comes_from(std::move(arguments), loop, [&](const Value* value) { return value == &call; });
}

bool has_short_arms(const BranchInst& branch, const LoopInfo& loops) {
  constexpr std::size_t kMostInstructions = 16;
  const Loop* loop = loops.getLoopFor(branch.getParent());
  const auto end_of = [&](const BasicBlock* arm) {
    const bool is_short = arm->getSinglePredecessor() && arm->size() <= kMostInstructions &&
                          none_of(*arm, [](const Instruction& instruction) {
                            return isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction);
                          });
    return is_short && arm->getSingleSuccessor() ? arm->getSingleSuccessor() : arm;
  };
  const BasicBlock* end = end_of(branch.getSuccessor(0));
  return end == end_of(branch.getSuccessor(1)) && (!loop || loop->contains(end));
}

bool depends_on_data(const BranchInst& branch, const Analyses& analyses) {
  if (!branch.isConditional() || isa<Constant>(branch.getCondition())) return false;
  const Loop* loop = analyses.loops.getLoopFor(branch.getParent());
  if (!loop) return true;
  if (loop->isLoopInvariant(branch.getCondition())) return false;
  return !loop->isLoopExiting(branch.getParent()) ||
         isa<SCEVCouldNotCompute>(analyses.evolution.getExitCount(loop, branch.getParent()));
}

}  // namespace stridescope::cpu
