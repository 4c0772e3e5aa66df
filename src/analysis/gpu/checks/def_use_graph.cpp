#include "analysis/gpu/checks/def_use_graph.hpp"

#include <algorithm>

namespace stridescope::analysis::checks {
namespace {

using engine::AccessKind;
using engine::Site;
using engine::SiteKind;

Sites& entry(std::vector<Sites>& table, std::uint32_t reg) {
  if (reg >= table.size()) table.resize(reg + 1);
  return table[reg];
}

Sites entries(const std::vector<Sites>& table, const std::vector<std::uint32_t>& registers) {
  Sites found;
  for (const std::uint32_t reg : registers) {
    if (reg < table.size()) found.insert(found.end(), table[reg].begin(), table[reg].end());
  }
  return found;
}

}  // namespace

DefUseGraph::DefUseGraph(const engine::Kernel& kernel) : kernel_(kernel) {
  for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
    const Site& site = kernel.sites[index];
    for (const std::uint32_t reg : site.writes) entry(writers_, reg).push_back(index);
    for (const std::uint32_t reg : site.reads) entry(readers_, reg).push_back(index);
    if (site.access != AccessKind::none) continue;
    const bool follows_call = index != 0 && (kernel.sites[index - 1].is(SiteKind::call) ||
                                             (!receivers_.empty() && receivers_.back() == index - 1));
    if (site.is(SiteKind::store)) passers_.push_back(index);
    if (site.is(SiteKind::load) && (site.basic_block < kernel.entry_block || follows_call)) receivers_.push_back(index);
  }
  for (std::uint32_t block = 0; block < kernel.basic_blocks.size(); ++block) {
    for (const std::uint32_t next : kernel.basic_blocks[block].successors) {
      if (next <= block && (next >= kernel.entry_block) == (block >= kernel.entry_block))
        loops_.emplace_back(next, block);
    }
  }
  // Calls to printf and assert add no code, and so do no harm.
  opaque_ = reachable({first_site()}).size() < kernel.sites.size() &&
            std::ranges::any_of(kernel.sites, [](const Site& site) { return site.is(SiteKind::call); });
}

Sites DefUseGraph::next(std::uint32_t site) const {
  const engine::BasicBlock& block = kernel_.basic_blocks[kernel_.sites[site].basic_block];
  if (site + 1 < block.end_site) return {site + 1};
  Sites sites;
  for (const std::uint32_t successor : block.successors) sites.push_back(kernel_.basic_blocks[successor].first_site);
  return sites;
}

Sites DefUseGraph::reachable(Sites starts, const Test& stops_at) const {
  return closure(std::move(starts),
                 [&](std::uint32_t site) { return stops_at && stops_at(kernel_.sites[site]) ? Sites() : next(site); });
}

Sites DefUseGraph::sites_where(const Test& test) const {
  Sites found;
  for (std::uint32_t site = 0; site < kernel_.sites.size(); ++site) {
    if (test(kernel_.sites[site])) found.push_back(site);
  }
  return found;
}

std::vector<bool> DefUseGraph::feeding(const Test& is_sink) const {
  const auto sources = [&](std::uint32_t index) {
    const Site& site = kernel_.sites[index];
    return site.access != AccessKind::none && !is_sink(site) ? Sites() : writers_for(index);
  };
  std::vector<bool> marks(kernel_.sites.size());
  for (const std::uint32_t site : closure(sites_where(is_sink), sources)) marks[site] = true;
  return marks;
}

Sites DefUseGraph::readers_of(std::uint32_t site) const {
  return std::ranges::binary_search(passers_, site) ? receivers_ : entries(readers_, kernel_.sites[site].writes);
}

Sites DefUseGraph::writers_for(std::uint32_t site) const {
  return std::ranges::binary_search(receivers_, site) ? passers_ : entries(writers_, kernel_.sites[site].reads);
}

Sites DefUseGraph::fed_by(std::uint32_t load, const Test& stops_at) const {
  return closure(readers_of(load), [&](std::uint32_t index) {
    const Site& site = kernel_.sites[index];
    return site.access != AccessKind::none || (stops_at && stops_at(site)) ? Sites() : readers_of(index);
  });
}

Sites DefUseGraph::sources_of(const std::vector<std::uint32_t>& registers) const {
  return closure(entries(writers_, registers), [&](std::uint32_t site) {
    return kernel_.sites[site].access != AccessKind::none ? Sites() : writers_for(site);
  });
}

std::vector<bool> DefUseGraph::registers_fed_by(const Test& is_source) const {
  std::vector<bool> marks(writers_.size());
  for (const std::uint32_t site : closure(
           sites_where(is_source), [&](std::uint32_t fed) { return entries(readers_, kernel_.sites[fed].writes); })) {
    for (const std::uint32_t reg : kernel_.sites[site].writes) marks[reg] = true;
  }
  return marks;
}

bool DefUseGraph::only_selected(const Site& load) const {
  const Sites users = entries(readers_, load.writes);
  return load.writes.size() == 1 && !users.empty() &&
         std::ranges::all_of(users, [&](auto user) { return kernel_.sites[user].is(SiteKind::select); });
}

bool DefUseGraph::can_retry(std::uint32_t load) const {
  const auto sources = [&](std::uint32_t site) { return entries(writers_, kernel_.sites[site].reads); };
  std::vector<bool> steps(kernel_.sites.size());
  for (const std::uint32_t site : closure(sources(load), sources)) {
    steps[site] =
        site != load && !kernel_.sites[site].is(SiteKind::move, SiteKind::select) &&
        std::ranges::any_of(kernel_.sites[site].writes, [&](std::uint32_t reg) { return writers_[reg].size() > 1; });
  }
  const bool moves = std::ranges::count(steps, true) != 0;
  const Sites reached = reachable(next(load), [&](const Site& site) {
    return (site.is(SiteKind::barrier) && !moves) || steps[&site - kernel_.sites.data()];
  });
  return std::ranges::count(reached, load) != 0;
}

bool DefUseGraph::leaves_loop_of(std::uint32_t branch, std::uint32_t site) const {
  const std::uint32_t from = kernel_.sites[branch].basic_block;
  return std::ranges::any_of(loops_, [&](const auto& loop) {
    const auto is_inside = [&](std::uint32_t block) { return loop.first <= block && block <= loop.second; };
    return is_inside(from) && is_inside(kernel_.sites[site].basic_block) &&
           !std::ranges::all_of(kernel_.basic_blocks[from].successors, is_inside);
  });
}

Sites DefUseGraph::closure(Sites pending, const std::function<Sites(std::uint32_t)>& step) const {
  std::vector<bool> seen(kernel_.sites.size());
  Sites found;
  while (!pending.empty()) {
    const std::uint32_t site = pending.back();
    pending.pop_back();
    if (site >= seen.size() || seen[site]) continue;
    seen[site] = true;
    found.push_back(site);
    for (const std::uint32_t following : step(site)) pending.push_back(following);
  }
  return found;
}

}  // namespace stridescope::analysis::checks
