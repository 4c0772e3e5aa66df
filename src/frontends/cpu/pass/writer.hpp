// Generates the code that appends records to the thread's ring.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include <vector>

#include "analysis/cpu/trace.hpp"
#include "frontends/cpu/pass/points.hpp"

namespace stridescope::cpu {

// Records are gathered while the function is intact, and written last, since checking for room splits blocks. A run of
// records with no call between them shares one check and one update of the cursor.
class Writer {
 public:
  Writer(SiteTable& sites, Points& points) : sites_(sites), points_(points) {}

  Points& points() const { return points_; }

  // An access's tag, or a site's number as an argument. A site that has no check point gets the builder's block's.
  llvm::Value* tag(llvm::IRBuilder<>& builder, Site site, llvm::Value* size, bool writes);
  llvm::Value* site_number(llvm::IRBuilder<>& builder, const Site& site);

  // Each goes at the builder's insertion point.
  void access(llvm::IRBuilder<>& builder, llvm::Value* address, llvm::Value* tag, llvm::Value* active = nullptr);
  void control(llvm::IRBuilder<>& builder, Op op, llvm::Value* value = nullptr, llvm::Value* argument = nullptr);
  // The last record and the next few go in one chunk, which is a new one if the condition holds. That must be
  // worked out before the record.
  void keep_together(std::size_t followers, llvm::Value* ends_chunk = nullptr);

  // Records stay out of the plain form, but for the last so many.
  void keep_in_plain_form(std::size_t records);
  // The same goes for this instruction.
  void leave_out_of_plain_form(llvm::Instruction* instruction) { recording_only_.push_back(instruction); }

  bool is_empty() const { return records_.empty() && recording_only_.empty(); }
  bool has_sites_by_caller() const { return has_sites_by_caller_; }

  // Takes over the plain form's copies of the records that it keeps, and gives the instructions that it must lose.
  llvm::SmallVector<llvm::Instruction*> part_forms(llvm::ValueToValueMapTy& plain);
  void finish(llvm::Function& function);

 private:
  struct Pending {
    llvm::StoreInst *address, *tag;           // To no place yet.
    llvm::Instruction* ends_chunk = nullptr;  // A marker, whose operand is the condition.
    std::size_t followers = 0;                // Records that must share its chunk.
    bool in_plain_form = false;
  };

  void add(llvm::IRBuilder<>& builder, llvm::Value* address, llvm::Value* tag);
  void write_run(llvm::ArrayRef<const Pending*> run);

  SiteTable& sites_;
  Points& points_;
  bool has_sites_by_caller_ = false;
  std::vector<llvm::Instruction*> recording_only_;
  std::vector<Pending> records_;
};

}  // namespace stridescope::cpu
