// The sites of every module that the program has loaded, by number.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cpu/site_table.hpp"
#include "support/source_line.hpp"

namespace stridescope::cpu {

class Sites {
 public:
  // Texts stay in the module, which must outlive this. Gives its globals, whose sites count from the module's first.
  std::span<const GlobalRecord> add(const ModuleRecord& module);

  // A number that no module has reads as a site with no line and no name.
  const SiteRecord& operator[](std::uint32_t site) const { return *entry(site).record; }
  std::string_view text(std::uint32_t site, std::uint32_t SiteRecord::* field) const;
  std::size_t size() const { return entries_.size(); }

  bool in_library(std::uint32_t site) const { return (*this)[site].file == 0 && (*this)[site].library_file != 0; }
  // The user's line. That of a library function's site is its caller's, where there is one.
  SourceLine where(std::uint32_t site, std::uint32_t caller) const;
  SourceLine library_line(std::uint32_t site) const;

  bool marks_regions() const { return marks_regions_; }
  const std::set<std::string>& instruction_sets() const { return instruction_sets_; }
  const std::set<std::string>& unseen_instructions() const { return unseen_; }

 private:
  struct Entry {
    const SiteRecord* record;
    std::string_view strings;
  };
  static constexpr SiteRecord kUnknown{SiteKind::access, false, 1};

  const Entry& entry(std::uint32_t site) const { return entries_[site < entries_.size() ? site : 0]; }

  std::vector<Entry> entries_{{&kUnknown, ""}};
  bool marks_regions_ = false;
  std::set<std::string> instruction_sets_, unseen_;
};

}  // namespace stridescope::cpu
