#include "replay/gpu/restate/loops.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace stridescope::replay {
namespace {

using analysis::Dataflow;
using analysis::SiteSet;
using engine::Site;
using engine::SiteKind;

// Following more than this many carried registers would take longer than the replay.
constexpr std::size_t kMostFollowed = 48;
constexpr double kLeastShareOfInstructions = 1e-3;

// How an instruction on a register's cycle gathers values.
enum class Gathering : std::uint8_t { hands_on, sum, product, extreme, bits, other };

bool synchronises(const Site& site) {
  return site.is_fence || site.is_volatile ||
         site.is(SiteKind::barrier, SiteKind::warp_barrier, SiteKind::mbarrier, SiteKind::shuffle, SiteKind::vote,
                 SiteKind::match, SiteKind::warp_reduce, SiteKind::matrix_product, SiteKind::matrix_access,
                 SiteKind::call, SiteKind::warpgroup_product, SiteKind::cluster_barrier, SiteKind::bulk_copy,
                 SiteKind::wait_for_copies);
}

class LoopReader {
 public:
  LoopReader(const engine::Kernel& kernel, const Dataflow& flow, LoopFacts& loop)
      : kernel_(kernel), flow_(flow), loop_(loop) {
    for (std::uint32_t block = loop.header; block <= loop.latch; ++block) {
      for (auto site = kernel.basic_blocks[block].first_site; site < kernel.basic_blocks[block].end_site; ++site)
        sites_.push_back(site);
    }
  }

  void read(const analysis::Schedule& schedule) {
    std::vector<std::uint32_t> loaded;
    std::map<std::tuple<std::uint32_t, engine::AccessKind, std::uint32_t>, double> copies;
    for (const std::uint32_t index : sites_) {
      const Site& site = kernel_.sites[index];
      loop_.synchronises |= synchronises(site);
      if (!analysis::touches_memory(site)) continue;
      loaded.insert(loaded.end(), site.writes.begin(), site.writes.end());
      ++copies[{site.location, site.access, site.origin.index}];
    }
    if (loop_.innermost && !copies.empty())
      loop_.unrolled = std::ranges::min_element(copies, {}, [](const auto& entry) { return entry.second; })->second;
    from_loads_ = flow_.uses_of(std::move(loaded), inside());
    const engine::BasicBlock& latch = kernel_.basic_blocks[loop_.latch];
    loop_.has_recurrence = loop_.data_ends_it = latch.end_site > latch.first_site && from_loads_[latch.end_site - 1];

    const std::vector<std::uint32_t> carried = carried_registers();
    for (std::size_t i = 0; i < carried.size(); ++i) {
      const std::uint32_t writer = *std::ranges::find_if(flow_.writers(carried[i]), inside());
      if (schedule.sites[writer].on_data) loop_.carried_words += kernel_.sites[writer].type.bits() > 32 ? 2 : 1;
      if (i < kMostFollowed) classify(carried[i]);
    }
    loop_.has_recurrence |= carried.size() > kMostFollowed;
  }

 private:
  Dataflow::Filter inside() const {
    return [this](std::uint32_t site) { return loop_.holds(kernel_.sites[site].basic_block); };
  }

  // Those that a trip reads before it writes them.
  std::vector<std::uint32_t> carried_registers() const {
    std::set<std::uint32_t> written, early;
    for (const std::uint32_t site : sites_) {
      for (const std::uint32_t reg : kernel_.sites[site].reads) {
        if (!written.contains(reg)) early.insert(reg);
      }
      written.insert(kernel_.sites[site].writes.begin(), kernel_.sites[site].writes.end());
    }
    std::vector<std::uint32_t> carried;
    std::ranges::set_intersection(early, written, std::back_inserter(carried));
    return carried;
  }

  Gathering gathering(const Site& site, const SiteSet& cycle) const {
    if (site.is(SiteKind::move, SiteKind::convert, SiteKind::select, SiteKind::compare)) return Gathering::hands_on;
    if (site.is(SiteKind::add)) return Gathering::sum;
    if (site.is(SiteKind::extreme)) return Gathering::extreme;
    // A shift or a rotation has one register to read, or takes the value twice.
    if (site.is(SiteKind::logic)) return site.reads.size() > 1 ? Gathering::bits : Gathering::other;
    if (site.is(SiteKind::multiply) && site.is_floating()) return Gathering::product;
    if (!site.is(SiteKind::multiply, SiteKind::multiply_add)) return Gathering::other;
    const auto on_cycle = [&](std::uint32_t reg) {
      return std::ranges::any_of(flow_.writers(reg), [&](std::uint32_t writer) { return cycle[writer]; });
    };
    const bool is_addend = site.reads.size() > 1 && std::none_of(site.reads.begin(), site.reads.end() - 1, on_cycle);
    return is_addend ? Gathering::sum : Gathering::other;
  }

  void classify(std::uint32_t reg) {
    const SiteSet after = flow_.uses_of({reg}, inside());
    SiteSet cycle = flow_.sources_of({reg}, inside());
    bool leaks = false, takes_data = false, is_float = false;
    for (const std::uint32_t site : sites_) cycle[site] = cycle[site] && after[site];
    std::set<Gathering> operations;
    for (const std::uint32_t index : sites_) {
      const Site& site = kernel_.sites[index];
      // A comparison and a branch may stand for a selection.
      leaks |= after[index] && !cycle[index] &&
               !site.is(SiteKind::compare, SiteKind::branch, SiteKind::select, SiteKind::move);
      if (!cycle[index]) continue;
      takes_data |= from_loads_[index];
      is_float |= site.is_floating();
      operations.insert(gathering(site, cycle));
    }
    operations.erase(Gathering::hands_on);
    const bool counts = !takes_data && !is_float && operations == std::set{Gathering::sum};
    if (counts || (operations.empty() && !takes_data && !leaks)) return;
    // Without data, only a counter can be started at any trip.
    if (leaks || (!takes_data && !is_float) || operations.size() > 1 || operations.contains(Gathering::other)) {
      loop_.has_recurrence = true;
    } else {
      ++loop_.sums;
    }
  }

  const engine::Kernel& kernel_;
  const Dataflow& flow_;
  LoopFacts& loop_;
  std::vector<std::uint32_t> sites_;
  SiteSet from_loads_;
};

double instructions_between(const engine::Kernel& kernel, const analysis::Counters& counters, std::size_t first,
                            std::size_t end) {
  double instructions = 0;
  for (std::size_t block = first; block < end; ++block) {
    instructions += counters.basic_blocks[block].executions *
                    (kernel.basic_blocks[block].end_site - kernel.basic_blocks[block].first_site);
  }
  return instructions;
}

}  // namespace

std::vector<LoopFacts> loops_of(const analysis::CompiledKernel& compiled, const analysis::Counters& counters,
                                const Dataflow& flow) {
  const engine::Kernel& kernel = *compiled.kernel;
  const double all = instructions_between(kernel, counters, 0, kernel.basic_blocks.size());
  std::vector<LoopFacts> loops;
  for (const analysis::PtxLoop& found : compiled.schedule->ptx_loops) {
    const analysis::BasicBlockCounters& header = counters.basic_blocks[found.header];
    const double instructions = instructions_between(kernel, counters, found.header, found.latch + 1);
    // A `continue` is a second way back to the same header.
    if (instructions <= kLeastShareOfInstructions * all || header.executions == 0 ||
        std::ranges::count(loops, found.header, &LoopFacts::header) != 0)
      continue;
    const double trips = analysis::trips_of(found, counters);
    loops.push_back({.header = found.header,
                     .latch = found.latch,
                     .where = kernel.line_of(std::max(kernel.basic_blocks[found.latch].end_site, 1U) - 1),
                     .instructions = instructions,
                     .visits = header.executions / trips,
                     .trips = trips,
                     .lanes = header.lanes / header.executions});
  }
  std::ranges::sort(loops, {}, &LoopFacts::header);
  for (LoopFacts& loop : loops) {
    loop.innermost =
        std::ranges::none_of(loops, [&](const LoopFacts& other) { return &other != &loop && loop.holds(other); });
    LoopReader(kernel, flow, loop).read(*compiled.schedule);
  }
  return loops;
}

bool passes_through_memory(const LoopFacts& loop, const engine::Kernel& kernel, const Survey& survey) {
  for (const std::uint32_t thread : survey.probes()) {
    std::set<std::pair<engine::Space, std::uint64_t>> stored;
    for (const Survey::Touch& touch : survey.touches_of(thread)) {
      if (!loop.holds(kernel.sites[touch.site].basic_block) || touch.kind == engine::AccessKind::atomic) continue;
      const bool is_known = stored.contains({touch.space, touch.address});
      if (is_known) return true;
      if (touch.kind == engine::AccessKind::store) stored.emplace(touch.space, touch.address);
    }
  }
  return false;
}

}  // namespace stridescope::replay
