#include "analysis/gpu/checks/site_roles.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

namespace stridescope::analysis::checks {
namespace {

using engine::AccessKind;
using engine::Kernel;
using engine::Order;
using engine::Origin;
using engine::Site;
using engine::SiteKind;
using engine::Space;
using Sites = std::vector<std::uint32_t>;

bool is_copy(const Site& site) { return site.is(SiteKind::async_copy, SiteKind::bulk_copy); }
bool is_block_barrier(const Site& site) { return site.is(SiteKind::barrier); }
bool copies_to_shared(const Site& site) { return site.access == AccessKind::load && is_copy(site); }
bool may_be(const Site& site, Space space) {
  if (copies_to_shared(site)) return space == Space::shared;
  return site.access != AccessKind::none && (site.space == space || site.space == Space::generic);
}

// The sites that can run next after each site, and the ones that write and read each register.
class DefUseGraph {
 public:
  explicit DefUseGraph(const Kernel& kernel) : kernel_(kernel) {
    for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
      const Site& site = kernel.sites[index];
      for (std::uint32_t reg : site.writes) entry(writers_, reg).push_back(index);
      for (std::uint32_t reg : site.reads) entry(readers_, reg).push_back(index);
    }
    // Control and values pass through calls unseen. Calls to printf and assert add no code, and so do no harm.
    opaque_ = reachable({first_site()}, [](const Site&) { return false; }).size() < kernel.sites.size() &&
              std::ranges::any_of(kernel.sites, [](const Site& site) { return site.is(SiteKind::call); });
  }

  bool opaque() const { return opaque_; }
  std::uint32_t first_site() const { return kernel_.basic_blocks[kernel_.entry_block].first_site; }

  Sites next(std::uint32_t site) const {
    const engine::BasicBlock& block = kernel_.basic_blocks[kernel_.sites[site].basic_block];
    if (site + 1 < block.end_site) return {site + 1};
    Sites sites;
    for (std::uint32_t successor : block.successors) sites.push_back(kernel_.basic_blocks[successor].first_site);
    return sites;
  }

  template <class Stop>
  Sites reachable(Sites starts, Stop stops_at) const {
    return closure(std::move(starts),
                   [&](std::uint32_t site) { return stops_at(kernel_.sites[site]) ? Sites() : next(site); });
  }

  // Marks the sites whose results reach an operand of a sink without passing through memory.
  template <class Sink>
  std::vector<bool> feeding(Sink is_sink) const {
    Sites sinks;
    for (std::uint32_t site = 0; site < kernel_.sites.size(); ++site) {
      if (is_sink(kernel_.sites[site])) sinks.push_back(site);
    }
    std::vector<bool> marks(kernel_.sites.size());
    const auto sources = [&](std::uint32_t index) {
      const Site& site = kernel_.sites[index];
      Sites found;
      if (site.access != AccessKind::none && !is_sink(site)) return found;
      for (std::uint32_t reg : site.reads) {
        if (reg < writers_.size()) found.insert(found.end(), writers_[reg].begin(), writers_[reg].end());
      }
      return found;
    };
    for (std::uint32_t site : closure(std::move(sinks), sources)) marks[site] = true;
    return marks;
  }

  bool only_selected(const Site& load) const {
    if (load.writes.size() != 1 || load.writes[0] >= readers_.size()) return false;
    const Sites& users = readers_[load.writes[0]];
    return !users.empty() &&
           std::ranges::all_of(users, [&](auto user) { return kernel_.sites[user].is(SiteKind::select); });
  }

 private:
  static Sites& entry(std::vector<Sites>& table, std::uint32_t reg) {
    if (reg >= table.size()) table.resize(reg + 1);
    return table[reg];
  }

  template <class Step>
  Sites closure(Sites pending, Step step) const {
    std::vector<bool> seen(kernel_.sites.size());
    Sites found;
    while (!pending.empty()) {
      const std::uint32_t site = pending.back();
      pending.pop_back();
      if (site >= seen.size() || seen[site]) continue;
      seen[site] = true;
      found.push_back(site);
      for (std::uint32_t following : step(site)) pending.push_back(following);
    }
    return found;
  }

  const Kernel& kernel_;
  std::vector<Sites> writers_, readers_;
  bool opaque_ = false;
};

Role role_by_opcode(const Site& site) {
  using enum engine::AtomicOperation;
  const bool atomic = site.access == AccessKind::atomic;
  const bool strong = atomic || site.is_volatile || site.order != Order::weak;
  Role role;
  role.copies = is_copy(site) && !atomic;
  if (site.access == AccessKind::load && !role.copies) {
    role.kind = strong ? Kind::strong_read : Kind::read;
  } else {
    role.kind = strong ? Kind::strong_write : Kind::write;
  }
  role.block_scope = strong && !site.is_volatile && site.scope == engine::Scope::block;
  role.warp_wide = site.is(SiteKind::matrix_access, SiteKind::bulk_copy);
  role.completes_later = role.copies && !role.warp_wide;
  role.observes = strong && site.access != AccessKind::store && site.result_used;
  role.acquires = site.order == Order::acquire || site.order == Order::acquire_release;
  role.releases = site.order == Order::release || site.order == Order::acquire_release;
  // In NVIDIA's own last-block pattern, the block that draws the last ticket reads on without a fence.
  role.acquires |=
      atomic && role.observes && (site.atomic == add || site.atomic == increment || site.atomic == decrement);
  role.conditional = site.atomic == compare_and_swap || site.atomic == minimum || site.atomic == maximum;
  role.plain_store = site.access == AccessKind::store;
  return role;
}

// Tells polling, guessing and plain data apart by where a load's value goes.
void mark_uses(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts) {
  const std::vector<bool> decides = graph.feeding([](const Site& site) {
    return site.is(SiteKind::compare) || site.atomic == engine::AtomicOperation::compare_and_swap;
  });
  std::uint32_t last_conditional = 0;
  for (std::uint32_t site : facts.accesses) {
    facts.waits_for_signal |= facts.roles[site].observes && (decides[site] || graph.opaque());
    if (facts.roles[site].conditional) last_conditional = site;
  }
  for (std::uint32_t index : facts.accesses) {
    const Site& site = kernel.sites[index];
    Role& role = facts.roles[index];
    role.peeks = role.kind == Kind::read && (graph.opaque() || (decides[index] && index < last_conditional));
    role.payload = role.kind == Kind::strong_read && site.is_volatile && !decides[index] && !graph.opaque();
    role.unchecked = role.kind == Kind::read && site.reads.empty() && graph.only_selected(site);
  }
}

bool in_different_variables(const Kernel& kernel, const Site& a, const Site& b) {
  const auto is_sized = [&](const Origin& origin) {
    return origin.kind == Origin::Kind::variable && kernel.variables[origin.index].size != 0;
  };
  return !copies_to_shared(a) && !copies_to_shared(b) && is_sized(a.origin) && is_sized(b.origin) &&
         a.origin != b.origin;
}

// A tiled product reads its tiles between two barriers that no store lies between, so those reads need no record.
void mark_quiet_sites(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts) {
  if (graph.opaque() || facts.has_late_copy) return;
  std::vector<Sites> region_starts = {{graph.first_site()}};
  for (std::uint32_t site = 0; site < kernel.sites.size(); ++site) {
    facts.roles[site].quiet_in_shared = true;
    if (is_block_barrier(kernel.sites[site])) region_starts.push_back(graph.next(site));
  }
  for (Sites& starts : region_starts) {
    Sites region = graph.reachable(std::move(starts), is_block_barrier);
    std::erase_if(region, [&](std::uint32_t site) { return !may_be(kernel.sites[site], Space::shared); });
    for (std::uint32_t site : region) {
      const Kind kind = facts.roles[site].kind;
      const auto conflicts = [&](std::uint32_t other) {
        const Kind other_kind = facts.roles[other].kind;
        return (writes(kind) || writes(other_kind)) && !(is_strong(kind) && is_strong(other_kind)) &&
               !in_different_variables(kernel, kernel.sites[site], kernel.sites[other]);
      };
      if (std::ranges::any_of(region, conflicts)) facts.roles[site].quiet_in_shared = false;
    }
  }
}

void mark_idle_fences(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts) {
  const auto never = [](const Site&) { return false; };
  const auto signals = [&](std::uint32_t site) { return facts.roles[site].kind == Kind::strong_write; };
  Sites observers;
  std::ranges::copy_if(facts.accesses, std::back_inserter(observers),
                       [&](std::uint32_t site) { return facts.roles[site].observes; });
  const bool can_signal = std::ranges::any_of(facts.accesses, signals);
  if (graph.opaque() && (can_signal || !observers.empty())) return;

  const Sites after_a_read = graph.reachable(std::move(observers), never);
  for (std::uint32_t site = 0; site < kernel.sites.size(); ++site) {
    if (!kernel.sites[site].is_fence || std::ranges::count(after_a_read, site) != 0) continue;
    if (can_signal && std::ranges::any_of(graph.reachable({site}, never), signals)) continue;
    facts.roles[site].pairs_with_nothing = facts.has_idle_fence = true;
  }
}

SiteRoles find_roles(const Kernel& kernel) {
  SiteRoles facts;
  facts.roles.resize(kernel.sites.size());
  bool signals = false, releases = false;
  for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
    const Site& site = kernel.sites[index];
    facts.has_barrier |= is_block_barrier(site);
    facts.has_fence |= site.is_fence;
    if (site.access == AccessKind::none) continue;
    Role& role = facts.roles[index] = role_by_opcode(site);
    role.number = static_cast<std::uint32_t>(facts.accesses.size());
    facts.accesses.push_back(index);
    signals |= role.kind == Kind::strong_write;
    releases |= role.releases;
    facts.has_late_copy |= role.completes_later;
    facts.narrow_scopes |= role.block_scope && may_be(site, Space::global);
  }
  facts.hands_over = releases || (signals && facts.has_fence);
  if (kernel.sites.empty()) return facts;

  const DefUseGraph graph(kernel);
  mark_uses(kernel, graph, facts);
  mark_quiet_sites(kernel, graph, facts);
  if (facts.has_fence) mark_idle_fences(kernel, graph, facts);
  for (std::uint32_t index : facts.accesses) {
    const Site& site = kernel.sites[index];
    const Role& role = facts.roles[index];
    if (may_be(site, Space::global) && (!is_strong(role.kind) || role.block_scope || role.payload) &&
        std::ranges::count(facts.plain_origins, site.origin) == 0) {
      facts.plain_origins.push_back(site.origin);
    }
  }
  return facts;
}

}  // namespace

std::shared_ptr<const SiteRoles> site_roles(const Kernel& kernel) {
  static std::mutex mutex;
  // Never destroyed, since programs launch kernels from static destructors.
  static auto& known =
      *new std::map<std::weak_ptr<const engine::Code>, std::shared_ptr<const SiteRoles>, std::owner_less<>>;
  if (kernel.code == nullptr) return std::make_shared<SiteRoles>(find_roles(kernel));

  const std::lock_guard lock(mutex);
  if (const auto found = known.find(kernel.code); found != known.end()) return found->second;
  std::erase_if(known, [](const auto& entry) { return entry.first.expired(); });
  return known[kernel.code] = std::make_shared<SiteRoles>(find_roles(kernel));
}

}  // namespace stridescope::analysis::checks
