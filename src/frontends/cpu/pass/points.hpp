// A function's check points: where they are, which blocks run under each, and what one turn of each costs.
#pragma once

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

#include <deque>

#include "frontends/cpu/pass/names.hpp"

namespace stridescope::cpu {

struct Analyses {
  llvm::LoopInfo& loops;
  llvm::DominatorTree& dominators;
  llvm::ScalarEvolution& evolution;
  llvm::BlockFrequencyInfo& frequencies;
  const llvm::TargetTransformInfo& target;
};

struct CheckPoint {
  std::uint32_t number;                 // Among the module's.
  llvm::BasicBlock* head = nullptr;     // It stands at the top of this block,
  llvm::Instruction* charge = nullptr;  // or at this marker, whose operand is its work.
  bool divisible = false;
  std::uint32_t work = 1;

  // An innermost loop without calls keeps its counter in a register.
  llvm::BasicBlock* latch = nullptr;
  llvm::SmallVector<llvm::BasicBlock*, 2> exits;
};

class Points {
 public:
  // Loops must be in their simplified form, where they have one.
  Points(llvm::Function& function, const Analyses& analyses, SiteTable& sites);

  std::uint32_t number_for(const llvm::BasicBlock* block) const;

  // The loop's check point moves to the builder's place before it, and charges all its turns at once.
  void charge_whole(const llvm::Loop& loop, llvm::IRBuilder<>& builder, llvm::Value* turns, std::uint32_t accesses);
  // A check point for one copy of so many lines, or for the code after a call. Gives its number.
  std::uint32_t add_at(llvm::IRBuilder<>& builder, llvm::Value* work, bool divisible);

  // The first is the function's entry.
  std::deque<CheckPoint>& all() { return points_; }

 private:
  CheckPoint& add(llvm::BasicBlock* head, const CheckPoint* parent);
  void assign_blocks(const Analyses& analyses);
  void set_lines(const CheckPoint& point, const LoopLines& lines);
  void describe_loop(llvm::Loop& loop, CheckPoint& point, const Analyses& analyses);
  static llvm::Instruction* mark(llvm::IRBuilder<>& builder, llvm::Value* work);

  llvm::Function& function_;
  SiteTable& sites_;
  std::deque<CheckPoint> points_;
  llvm::DenseMap<const llvm::BasicBlock*, CheckPoint*> owners_;
};

}  // namespace stridescope::cpu
