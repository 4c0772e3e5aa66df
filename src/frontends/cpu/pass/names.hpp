// Lines and names from debug information.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Instructions.h>

#include <optional>
#include <string>

#include "frontends/cpu/pass/sites.hpp"

namespace stridescope::cpu {

// The user's line that an instruction came from, through any library code that was inlined there.
Place place_of(const llvm::Instruction& instruction);
// The line of the inlined call through which the loop reaches the instruction. Empty if one function holds both.
Place call_made_by(const llvm::Loop& loop, const llvm::Instruction& instruction);

// The user's lines that a loop spans. A loop inside a library's template has those of its call.
struct LoopLines {
  std::string file;
  unsigned first = 0, last = 0;
};
LoopLines lines_of(const llvm::Loop& loop);
LoopLines lines_of(const llvm::Function& function);

std::string name_of_function(const llvm::Function& function);
bool is_library_function(const llvm::Function& function);

// What the source calls the memory that a pointer leads to, such as "b" or "grid.cells"; "" if nothing names it.
std::string name_of_pointee(llvm::Value* pointer);
// The same for a call's result, by the variable that receives it.
std::string name_of_result(llvm::Value* call);
// The same for the pointer that is stored at an address.
std::string name_of_slot(llvm::Value* address);
// The user's object that a call made by a library's method works for: `index` for the nodes of `index.insert(...)`.
std::string name_of_container(llvm::CallBase& call);

// A declared variable's name, line and shape.
std::optional<Site> describe(llvm::GlobalVariable& global);
std::optional<Site> describe(llvm::AllocaInst& local);

}  // namespace stridescope::cpu
