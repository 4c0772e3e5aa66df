// Keeps what the loop vectoriser says of the loops that it leaves scalar.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/LLVMContext.h>

#include <string>

#include "analysis/cpu/site_table.hpp"

namespace stridescope::cpu {

struct VectorRemark {
  Obstacle obstacle = Obstacle::not_attempted;
  std::string reason;
};

// Call it before the optimiser runs. The compiler still gets the remarks that its user asked for.
void listen_to_vectorizer(llvm::LLVMContext& context);
VectorRemark remark_on(const llvm::Loop& loop);

}  // namespace stridescope::cpu
