// Records what calls and declarations do: copies, allocations, and the ordering of threads.
#pragma once

#include <llvm/IR/Instructions.h>

#include "frontends/cpu/pass/writer.hpp"

namespace stridescope::cpu {

// Tells a helper function which call in a loop it works for. It leaves the function's blocks as they are.
void announce_call(llvm::CallBase& call, const llvm::LoopInfo& loops, Writer& writer);

// An atomic that hands work over orders threads as a lock does. Call it before anything else adds stores.
void record_hand_over(llvm::Instruction& instruction, const llvm::LoopInfo& loops);

// It may split the edge after an invoke.
void record_call(llvm::CallBase& call, Writer& writer, SiteTable& sites);

// The function's arrays on the stack and, if it is the body of an OpenMP parallel region or task, its entry and exit.
void record_frame(llvm::Function& function, llvm::ArrayRef<llvm::Instruction*> instructions, Writer& writer);

}  // namespace stridescope::cpu
