#include "analysis/gpu/checks/race_report.hpp"

#include <algorithm>
#include <set>

#include "analysis/gpu/checks/fault_record.hpp"
#include "support/library_files.hpp"

namespace stridescope::analysis::checks {
namespace {

using Cause = Conflict::Cause;
using Place = std::pair<SourceLine, std::string>;  // A line and an array.

// Fewer repeats than a warp has lanes cost nothing.
constexpr std::uint64_t kFewestRepeats = 24;

class Report {
 public:
  Report(const engine::Launch& launch, const SiteRoles& facts, const Observations& seen, const ArrayNames& names)
      : launch_(launch), kernel_(*launch.kernel), facts_(facts), seen_(seen), names_(names) {}

  std::vector<profile::Fault> build() {
    // A lost update is a read that races with a store. That its stores also race with each other is the same cause.
    for (const auto& [key, conflict] : seen_.conflicts) {
      if (!both_write(conflict) && !is_library_reuse(conflict)) add_race(conflict);
    }
    const std::set<Place> explained = racing_stores_;
    for (const auto& [key, conflict] : seen_.conflicts) {
      if (!conflict.same_value && both_write(conflict) &&
          !(explained.contains(place(conflict, conflict.earlier)) &&
            explained.contains(place(conflict, conflict.later)))) {
        add_race(conflict);
      }
    }
    add_early_accumulator_uses();
    add_redundant_stores();
    add_needless_fences();
    return std::move(faults_);
  }

 private:
  static engine::Space space_of(const Conflict& conflict) {
    return conflict.allocation != nullptr ? engine::Space::global : engine::Space::shared;
  }
  bool wrote(const Conflict& conflict, const Party& party) const {
    return kind_of(kernel_.sites[party.site], space_of(conflict)) != profile::AccessKind::load;
  }
  bool both_write(const Conflict& conflict) const {
    return wrote(conflict, conflict.earlier) && wrote(conflict, conflict.later);
  }

  // NVIDIA's headers rely on a load being done before a later shuffle or signal, which holds on its cards though not in
  // the memory model: groups of several warps reuse their scratch memory so, and Thrust selects in place.
  bool is_library_reuse(const Conflict& conflict) const {
    const auto in_library = [&](const Party& party) {
      const engine::Location& location = kernel_.locations[kernel_.sites[party.site].location];
      return !location.inlined.empty() || is_library_file(location.line.file);
    };
    const bool is_signalled = conflict.allocation == nullptr
                                  ? conflict.reach == Conflict::Reach::lanes
                                  : conflict.reach == Conflict::Reach::blocks && facts_.waits_for_signal;
    return is_signalled && conflict.cause != Cause::early_copy && !wrote(conflict, conflict.earlier) &&
           facts_.roles[conflict.later.site].kind == Kind::write && in_library(conflict.earlier) &&
           in_library(conflict.later);
  }

  Place place(const Conflict& conflict, const Party& party) const {
    // A copy's own array is its source.
    const Party& other = &party == &conflict.later ? conflict.earlier : conflict.later;
    const auto names_source = [&](const Party& some) {
      return conflict.allocation == nullptr && kernel_.sites[some.site].space == engine::Space::global;
    };
    if (names_source(party) && names_source(other))
      return {kernel_.line_of(party.site), names_.on_chip_name(engine::Space::shared, conflict.address)};
    const std::uint32_t named_by = names_source(party) ? other.site : party.site;
    return {kernel_.line_of(party.site),
            names_.name(named_by, space_of(conflict), conflict.allocation, conflict.address)};
  }

  std::uint64_t offset_in_array(const Conflict& conflict) const {
    if (conflict.allocation != nullptr) return conflict.address - conflict.allocation->address;
    std::uint64_t start = 0;
    for (const auto* variables : {&kernel_.variables, &launch_.shared_arguments}) {
      for (const engine::Variable& variable : *variables) {
        if (variable.space == engine::Space::shared && variable.address <= conflict.address) {
          start = std::max(start, variable.address);
        }
      }
    }
    return conflict.address - start;
  }

  // Whether several threads write the same bytes on that line.
  bool writes_over_itself(const Conflict& conflict, const Party& writer) const {
    const SourceLine& line = kernel_.line_of(writer.site);
    return std::ranges::any_of(seen_.conflicts, [&](const auto& entry) {
      const Conflict& other = entry.second;
      return other.allocation == conflict.allocation && both_write(other) &&
             kernel_.line_of(other.earlier.site) == line && kernel_.line_of(other.later.site) == line;
    });
  }

  profile::RaceCause cause(const Conflict& conflict) const {
    if (conflict.cause != Cause::unordered) return conflict.cause;
    const Role &earlier = facts_.roles[conflict.earlier.site], &later = facts_.roles[conflict.later.site];
    if (is_strong(earlier.kind) != is_strong(later.kind)) return profile::RaceCause::mixed_atomic;
    if (is_strong(earlier.kind) &&
        (conflict.reach != Conflict::Reach::blocks || (later.updates && !facts_.waits_for_signal)))
      return Cause::volatile_only;
    if (is_strong(earlier.kind) && !facts_.waits_for_signal) return Cause::volatile_snapshot;
    if (facts_.waits_for_signal && conflict.reach == Conflict::Reach::blocks)
      return profile::RaceCause::missing_release;
    const bool is_update =
        !both_write(conflict) &&
        writes_over_itself(conflict, wrote(conflict, conflict.later) ? conflict.later : conflict.earlier);
    return is_update ? profile::RaceCause::lost_update : profile::RaceCause::unordered;
  }

  profile::ThreadAccess access(const Conflict& conflict, const Party& party) const {
    return access_of(launch_, party.thread, party.site, space_of(conflict),
                     static_cast<double>(offset_in_array(conflict)));
  }

  profile::Fault describe(const Conflict& conflict, const Party& own, profile::FaultDetails details) const {
    profile::Fault fault = fault_at(launch_, own.site, space_of(conflict), std::move(details));
    fault.array = place(conflict, own).second;
    fault.count = conflict.count;
    return fault;
  }

  // Stands on the read, or else on the later write. A stage that is overwritten too early is the write's fault.
  void add_race(const Conflict& conflict) {
    const bool overwrites_early = conflict.cause == Cause::early_copy || conflict.cause == Cause::unfinished_product ||
                                  conflict.cause == Cause::unfinished_store;
    const bool on_earlier =
        !overwrites_early && conflict.earlier.site != conflict.later.site &&
        (both_write(conflict) ? kernel_.line_of(conflict.earlier.site) > kernel_.line_of(conflict.later.site)
                              : !wrote(conflict, conflict.earlier));
    const Party& own = on_earlier ? conflict.earlier : conflict.later;
    const Party& other = on_earlier ? conflict.later : conflict.earlier;
    const profile::Race race{access(conflict, own), access(conflict, other), conflict.reach, cause(conflict),
                             facts_.has_barrier};
    profile::Fault fault = describe(conflict, own, race);
    fault.related = {kernel_.line_of(other.site)};

    racing_stores_.insert(place(conflict, other));
    if (wrote(conflict, own)) racing_stores_.insert(place(conflict, own));

    const auto known = std::ranges::find_if(faults_, [&](const profile::Fault& seen) {
      return seen.where == fault.where && seen.array == fault.array && seen.related == fault.related;
    });
    if (known == faults_.end()) return faults_.push_back(std::move(fault));
    std::get<profile::Race>(known->details).merge(race);
    known->count += fault.count;
  }

  void add_early_accumulator_uses() {
    std::set<SourceLine> lines;
    for (const auto& [product, use] : facts_.early_accumulator_uses) {
      if (!seen_.products.contains(product) || !lines.insert(kernel_.line_of(use)).second) continue;
      faults_.push_back(fault_at(launch_, use, engine::Space::generic, profile::Race{.cause = Cause::accumulator}));
      faults_.back().related = {kernel_.line_of(product)};
    }
  }

  void add_redundant_stores() {
    std::map<Place, profile::Fault> repeats;
    std::map<Place, std::set<std::uint32_t>> sites;
    for (const auto& [key, conflict] : seen_.conflicts) {
      if (!conflict.same_value) continue;
      const Place where = place(conflict, conflict.later);
      if (racing_stores_.contains(where)) continue;
      const profile::RedundantStore store{place_of(launch_, conflict.later.thread),
                                          place_of(launch_, conflict.earlier.thread), conflict.reach};
      const auto [found, is_new] = repeats.try_emplace(where, describe(conflict, conflict.later, store));
      if (!is_new) found->second.count += conflict.count;
      if (conflict.reach == Conflict::Reach::blocks)
        std::get<profile::RedundantStore>(found->second.details).reach = conflict.reach;
      sites[where].insert(conflict.later.site);
    }
    for (auto& [where, fault] : repeats) {
      std::uint64_t stores = 0;
      for (std::uint32_t site : sites[where]) stores += seen_.stored_lanes[facts_.roles[site].number];
      if (fault.count < kFewestRepeats || 4 * fault.count < 3 * stores) continue;
      fault.count = std::min(fault.count, stores - 1);
      auto& details = std::get<profile::RedundantStore>(fault.details);
      details.stores = static_cast<double>(stores);
      details.repeats = static_cast<double>(fault.count);
      faults_.push_back(std::move(fault));
    }
  }

  void add_needless_fences() {
    std::map<SourceLine, profile::Fault> fences;
    for (const auto& [site, count] : seen_.idle_fences) {
      const engine::Scope scope = kernel_.sites[site].scope;
      // The host may be watching memory that it can see.
      if (scope == engine::Scope::system && seen_.wrote_to_host) continue;
      profile::Fault fault = fault_at(launch_, site, engine::Space::generic, profile::NeedlessFence{});
      fault.count = 0;
      fences.try_emplace(kernel_.line_of(site), std::move(fault)).first->second.count += count;
    }
    for (auto& [line, fault] : fences) faults_.push_back(std::move(fault));
  }

  const engine::Launch& launch_;
  const engine::Kernel& kernel_;
  const SiteRoles& facts_;
  const Observations& seen_;
  const ArrayNames& names_;
  std::set<Place> racing_stores_;
  std::vector<profile::Fault> faults_;
};

}  // namespace

std::vector<profile::Fault> report_races(const engine::Launch& launch, const SiteRoles& facts, const Observations& seen,
                                         const ArrayNames& names) {
  return Report(launch, facts, seen, names).build();
}

}  // namespace stridescope::analysis::checks
