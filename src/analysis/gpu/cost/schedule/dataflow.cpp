#include "analysis/gpu/cost/schedule/dataflow.hpp"

#include <algorithm>
#include <utility>

namespace stridescope::analysis {

using engine::AccessKind;
using engine::Site;
using engine::SiteKind;

Dataflow::Dataflow(const engine::Kernel& kernel) : kernel_(kernel) {
  std::uint32_t registers = 0;
  for (const Site& site : kernel.sites) {
    for (const std::uint32_t reg : site.reads) registers = std::max(registers, reg + 1);
    for (const std::uint32_t reg : site.writes) registers = std::max(registers, reg + 1);
  }
  writers_.resize(registers);
  readers_.resize(registers);
  for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
    for (const std::uint32_t reg : kernel.sites[index].reads) readers_[reg].push_back(index);
    for (const std::uint32_t reg : kernel.sites[index].writes) writers_[reg].push_back(index);
  }
}

SiteSet Dataflow::follow(std::vector<std::uint32_t> registers, const Links& links,
                         std::vector<std::uint32_t> Site::* onward, const Filter& passes) const {
  SiteSet reached(kernel_.sites.size());
  std::vector<bool> seen(links.size());
  while (!registers.empty()) {
    const std::uint32_t reg = registers.back();
    registers.pop_back();
    if (seen[reg]) continue;
    seen[reg] = true;
    for (const std::uint32_t site : links[reg]) {
      if (reached[site] || !passes(site)) continue;
      reached[site] = true;
      const std::vector<std::uint32_t>& next = kernel_.sites[site].*onward;
      registers.insert(registers.end(), next.begin(), next.end());
    }
  }
  return reached;
}

SiteSet Dataflow::sources_of(std::vector<std::uint32_t> registers, const Filter& passes) const {
  return follow(std::move(registers), writers_, &Site::reads, passes);
}

SiteSet Dataflow::uses_of(std::vector<std::uint32_t> registers, const Filter& passes) const {
  return follow(std::move(registers), readers_, &Site::writes, passes);
}

SiteSet Dataflow::work_on_data() const {
  const std::vector<Site>& sites = kernel_.sites;
  const Filter in_registers = [&](std::uint32_t site) { return !touches_memory(sites[site]); };
  const auto is_float = [](const Site& site) {
    return site.is_floating() && !site.is(SiteKind::move, SiteKind::load, SiteKind::store);
  };
  std::vector<std::uint32_t> loaded, results;
  for (const Site& site : sites) {
    if (touches_memory(site) || is_float(site)) loaded.insert(loaded.end(), site.writes.begin(), site.writes.end());
    // The first operand is the address.
    if (touches_memory(site) && site.access != AccessKind::load && !site.reads.empty())
      results.insert(results.end(), site.reads.begin() + 1, site.reads.end());
  }
  const SiteSet from_data = uses_of(std::move(loaded), in_registers);
  for (std::uint32_t index = 0; index < sites.size(); ++index) {
    const Site& site = sites[index];
    const bool decides = from_data[index] && site.is(SiteKind::compare);
    if (decides || (is_float(site) && !touches_memory(site)))
      results.insert(results.end(), site.writes.begin(), site.writes.end());
  }
  return sources_of(std::move(results), in_registers);
}

}  // namespace stridescope::analysis
