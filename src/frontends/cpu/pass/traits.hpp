// What the code around an access says of it: where its address comes from, and whose loop it is in.
#pragma once

#include "frontends/cpu/pass/points.hpp"

namespace stridescope::cpu {

// Fills in the site's traits and, if the loop around it is in a function that it was inlined into, its caller.
void add_traits(Site& site, llvm::Instruction& access, llvm::Value* pointer, const Analyses& analyses);

// Whether an argument of the call comes from what the same call returned in an earlier turn of a loop.
bool is_chained_call(const llvm::CallBase& call, const llvm::LoopInfo& loops);

// The conditional branches that a predictor could get wrong: all but those that end a counted loop.
bool depends_on_data(const llvm::BranchInst& branch, const Analyses& analyses);
// Whether the two ways meet again after a few instructions without calls, so that both could simply be done.
bool has_short_arms(const llvm::BranchInst& branch, const llvm::LoopInfo& loops);

}  // namespace stridescope::cpu
