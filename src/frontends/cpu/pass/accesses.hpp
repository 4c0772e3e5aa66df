// Records the loads, stores and branches of one function.
#pragma once

#include "frontends/cpu/pass/writer.hpp"

namespace stridescope::cpu {

// `instructions` are the function's own, in order, from before anything was added to it.
void record_accesses(llvm::ArrayRef<llvm::Instruction*> instructions, const Analyses& analyses, Writer& writer);

}  // namespace stridescope::cpu
