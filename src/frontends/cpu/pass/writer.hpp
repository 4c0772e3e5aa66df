// Generates the code that appends records to the thread's ring.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "analysis/cpu/trace.hpp"
#include "frontends/cpu/pass/sites.hpp"

namespace stridescope::cpu {

// Records are gathered while the function is intact, and written last, since checking for room splits blocks. A run of
// records with no call between them shares one check and one update of the cursor.
class Writer {
 public:
  Writer(llvm::Module& module, SiteTable& sites);

  // An access's tag, or a site's number as an argument.
  llvm::Value* tag(llvm::IRBuilder<>& builder, const Site& site, llvm::Value* size, bool writes);
  llvm::Value* site_number(llvm::IRBuilder<>& builder, const Site& site);

  // Each goes at the builder's insertion point.
  void access(llvm::IRBuilder<>& builder, llvm::Value* address, llvm::Value* tag, llvm::Value* active = nullptr);
  void control(llvm::IRBuilder<>& builder, Op op, llvm::Value* value = nullptr, llvm::Value* argument = nullptr);
  // The last record and the next few go in one chunk, which is a new one if the condition holds.
  void keep_together(std::size_t followers, llvm::Value* ends_chunk = nullptr);

  void finish(llvm::Function& function);

 private:
  struct Pending {
    llvm::StoreInst *address, *tag;  // To no place yet.
    llvm::Value* ends_chunk = nullptr;
    std::size_t followers = 0;  // Records that must share its chunk.
  };

  void add(llvm::IRBuilder<>& builder, llvm::Value* address, llvm::Value* tag);
  void write_run(llvm::ArrayRef<const Pending*> run);

  SiteTable& sites_;
  llvm::GlobalVariable* cursor_;
  llvm::FunctionCallee refill_;
  std::vector<Pending> records_;
};

}  // namespace stridescope::cpu
