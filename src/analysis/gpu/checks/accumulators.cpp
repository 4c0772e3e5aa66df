#include "analysis/gpu/checks/accumulators.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace stridescope::analysis::checks {
namespace {

using engine::SiteKind;
using Registers = std::set<std::uint32_t>;

constexpr std::uint32_t kOldest = 8, kFinished = kOldest + 1;

// Where the results of one wgmma are, on some path.
struct State {
  std::uint32_t site = 0;
  std::uint32_t commits = 0;  // Since it was issued, or kFinished.
  Registers registers;
};

// Returns whether the site uses one of the registers.
bool pass(const engine::Site& site, State& state) {
  const bool reads = std::ranges::any_of(site.reads, [&](std::uint32_t reg) { return state.registers.contains(reg); });
  for (const std::uint32_t reg : site.writes) {
    reads&& site.is(SiteKind::move) ? void(state.registers.insert(reg)) : void(state.registers.erase(reg));
  }
  if (site.is(SiteKind::commit_products) && state.commits < kOldest) ++state.commits;
  if (site.is(SiteKind::wait_for_products) && state.commits > site.pending_groups) state.commits = kFinished;
  return reads && !site.is(SiteKind::move, SiteKind::warpgroup_product);
}

std::set<std::uint32_t> early_uses_of(const engine::Kernel& kernel, const DefUseGraph& graph, std::uint32_t product) {
  std::set<std::uint32_t> early, late;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Registers> seen;
  std::vector<State> pending{{product, 0, {kernel.sites[product].writes.begin(), kernel.sites[product].writes.end()}}};
  const auto is_new = [&](State& state) {
    Registers& known = seen[{state.site, state.commits}];
    std::erase_if(state.registers, [&](std::uint32_t reg) { return !known.insert(reg).second; });
    return !state.registers.empty();
  };
  while (!pending.empty()) {
    State state = std::move(pending.back());
    pending.pop_back();
    for (Sites next = graph.next(state.site); !next.empty() && !state.registers.empty();
         next = graph.next(state.site)) {
      const bool starts_block = next.size() > 1 || next[0] != state.site + 1;
      if (starts_block && !is_new(state)) break;
      for (const std::uint32_t site : std::span(next).subspan(1)) {
        State& other = pending.emplace_back(State{site, state.commits, state.registers});
        if (site < kernel.sites.size() && pass(kernel.sites[site], other))
          (other.commits == kFinished ? late : early).insert(site);
        if (site >= kernel.sites.size()) pending.pop_back();
      }
      if ((state.site = next[0]) >= kernel.sites.size()) break;
      if (pass(kernel.sites[state.site], state)) (state.commits == kFinished ? late : early).insert(state.site);
    }
  }
  std::erase_if(early, [&](std::uint32_t site) { return late.contains(site); });
  return early;
}

}  // namespace

std::vector<std::pair<std::uint32_t, std::uint32_t>> early_accumulator_uses(const engine::Kernel& kernel,
                                                                            const DefUseGraph& graph) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> uses;
  for (std::uint32_t site = 0; site < kernel.sites.size(); ++site) {
    if (!kernel.sites[site].is(SiteKind::warpgroup_product)) continue;
    for (const std::uint32_t use : early_uses_of(kernel, graph, site)) uses.emplace_back(site, use);
  }
  return uses;
}

}  // namespace stridescope::analysis::checks
