// The sites of every module that the program has loaded, by number.
#pragma once

#include <map>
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
  // A check point, with numbers that count over all modules.
  struct Point {
    const PointRecord* record;
    std::uint32_t counter, parent;
    std::string_view file, function, reason;
  };

  // Texts stay in the module, which must outlive this.
  void add(const ModuleRecord& module);
  // Their sites count from the module's first. Empty if no module starts at this site.
  std::span<const GlobalRecord> globals_of(std::uint32_t first_site) const;

  // A number that no module has reads as a site with no line and no name.
  const SiteRecord& operator[](std::uint32_t site) const { return *entry(site).record; }
  std::string_view text(std::uint32_t site, std::uint32_t SiteRecord::* field) const;
  std::size_t size() const { return entries_.size(); }

  const std::vector<Point>& points() const { return points_; }
  std::uint32_t point_of(std::uint32_t site) const;
  std::uint32_t counter_of(std::uint32_t site) const { return points_[point_of(site)].counter; }

  // Whether the site's address comes from what it loaded before, perhaps by way of its caller.
  bool is_chained(std::uint32_t site, std::uint32_t caller) const {
    const SiteTraits traits = (*this)[site].traits;
    return traits.chained || (traits.returns_link && (*this)[caller].traits.chained);
  }

  bool in_library(std::uint32_t site) const { return (*this)[site].file == 0 && (*this)[site].library_file != 0; }
  // The user's line. That of a library function's site is its caller's, where there is one.
  SourceLine where(std::uint32_t site, std::uint32_t caller) const;
  SourceLine library_line(std::uint32_t site) const;
  // The call that the loop around the site makes, if that loop is in another function. Otherwise no line.
  SourceLine calling_line(std::uint32_t site, std::uint32_t caller) const;

  bool marks_regions() const { return marks_regions_; }
  const std::set<std::string>& instruction_sets() const { return instruction_sets_; }
  const std::set<std::string>& unseen_instructions() const { return unseen_; }

 private:
  struct Entry {
    const SiteRecord* record;
    std::string_view strings;
    std::uint32_t first_point = 0;
  };
  static constexpr SiteRecord kUnknown{SiteKind::access, {}, 1};
  static constexpr PointRecord kUnknownPoint{.work = 1};

  const Entry& entry(std::uint32_t site) const { return entries_[site < entries_.size() ? site : 0]; }

  std::vector<Entry> entries_{{&kUnknown, ""}};
  std::vector<Point> points_{{&kUnknownPoint, 0, PointRecord::kNoParent}};
  std::map<std::uint32_t, std::span<const GlobalRecord>> globals_;
  bool marks_regions_ = false;
  std::set<std::string> instruction_sets_, unseen_;
};

}  // namespace stridescope::cpu
