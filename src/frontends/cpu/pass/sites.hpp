// Collects one module's sites, and stores them in it with a constructor that registers them.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/cpu/site_table.hpp"

namespace stridescope::cpu {

struct Place {
  std::string file, library_file;
  unsigned line = 0, library_line = 0;
  unsigned column = 0;
  const void* inlined_at = nullptr;

  auto operator<=>(const Place&) const = default;
};

// Unrolled copies of an access have equal sites, and so share one.
struct Site {
  SiteKind kind = SiteKind::access;
  Place place;
  std::string name, members;
  unsigned loads = 0, stores = 0, element_bytes = 0, row_bytes = 0;
  SiteTraits traits{};
  static constexpr std::uint32_t kPointOfBlock = UINT32_MAX;
  std::uint32_t point = kPointOfBlock;
  Place caller;

  auto operator<=>(const Site&) const = default;
};

class SiteTable {
 public:
  explicit SiteTable(llvm::Module& module);

  std::uint32_t add(const Site& site);
  void add_global(llvm::GlobalVariable& global, const Site& site);
  void add_unseen(llvm::StringRef instruction) { unseen_.insert(instruction.str()); }

  std::uint32_t add_point(llvm::StringRef function);
  PointRecord& point(std::uint32_t number) { return points_[number]; }
  std::uint32_t text(llvm::StringRef string);

  // Load the tag of the module's first site, and the number of its first counter.
  llvm::Value* first_tag(llvm::IRBuilder<>& builder) const;
  llvm::Value* first_counter(llvm::IRBuilder<>& builder) const;

  void store();

 private:
  llvm::GlobalVariable* constant(llvm::Constant* value, const char* name);

  llvm::Module& module_;
  llvm::GlobalVariable* numbers_at_run_time_;
  std::vector<PointRecord> points_;
  std::map<Site, std::uint32_t> numbers_;
  std::vector<SiteRecord> records_;
  std::vector<llvm::Constant*> globals_;
  std::set<std::string> unseen_;
  std::string strings_{'\0'};
  llvm::StringMap<std::uint32_t> offsets_{{"", 0}};
};

}  // namespace stridescope::cpu
