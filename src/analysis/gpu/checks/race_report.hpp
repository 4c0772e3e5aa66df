#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/conflicts.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis::checks {

struct Observations {
  Conflicts conflicts;
  std::map<std::uint32_t, std::uint64_t> idle_fences;  // Executions by threads, for each site.
  std::vector<std::uint64_t> stored_lanes;             // By Role::number.
  std::set<std::uint32_t> products;                    // The sites of the wgmma that ran, if any has an early use.
  bool wrote_to_host = false;
};

// One fault for each cause: data races, redundant stores and needless fences.
std::vector<profile::Fault> report_races(const engine::Launch& launch, const SiteRoles& facts, const Observations& seen,
                                         const ArrayNames& names);

}  // namespace stridescope::analysis::checks
