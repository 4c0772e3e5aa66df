// The runtime's functions and variables, as generated code reaches them.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace stridescope::cpu {

// A plain call, for a place that makes a call anyway.
llvm::CallInst* call_hook(llvm::IRBuilder<>& builder, llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments,
                          llvm::Type* result = nullptr);
// A call that keeps the caller's registers, so that the code around it is compiled much as it would be without.
llvm::CallInst* call_rare_hook(llvm::IRBuilder<>& builder, llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments,
                               llvm::Type* result = nullptr);

// The address of one of the runtime's thread-local variables.
llvm::Value* thread_variable(llvm::IRBuilder<>& builder, llvm::StringRef name, llvm::Type* type);

}  // namespace stridescope::cpu
