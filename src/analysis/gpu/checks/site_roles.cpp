#include "analysis/gpu/checks/site_roles.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "analysis/gpu/checks/accumulators.hpp"
#include "analysis/gpu/checks/def_use_graph.hpp"

namespace stridescope::analysis::checks {
namespace {

using engine::AccessKind;
using engine::Kernel;
using engine::Order;
using engine::Origin;
using engine::Site;
using engine::SiteKind;
using engine::Space;

bool is_copy(const Site& site) { return site.is(SiteKind::async_copy, SiteKind::bulk_copy); }
bool is_block_barrier(const Site& site) { return site.is(SiteKind::barrier) && site.orders_shared; }
bool copies_to_shared(const Site& site) { return site.access == AccessKind::load && is_copy(site); }
bool may_be(const Site& site, Space space) {
  if (copies_to_shared(site)) return space == Space::shared;
  return site.access != AccessKind::none && (site.space == space || site.space == Space::generic);
}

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
  role.cluster_scope = strong && site.scope == engine::Scope::cluster;
  role.is_mbarrier = site.is(SiteKind::mbarrier);
  role.read_only = site.is_read_only || site.is(SiteKind::texture);
  role.operation = static_cast<std::uint16_t>(1U << static_cast<unsigned>(site.atomic));
  role.warp_wide = site.is(SiteKind::matrix_access, SiteKind::bulk_copy);
  role.completes_later = role.copies && !role.warp_wide;
  role.observes = strong && site.access != AccessKind::store && site.result_used;
  role.acquires = site.order == Order::acquire || site.order == Order::acquire_release;
  role.releases = site.order == Order::release || site.order == Order::acquire_release;
  // In NVIDIA's own last-block pattern, the block that draws the last ticket reads on without a fence.
  role.acquires |=
      atomic && role.observes && (site.atomic == add || site.atomic == increment || site.atomic == decrement);
  role.conditional = site.is(SiteKind::atomic) &&
                     (site.atomic == compare_and_swap || site.atomic == minimum || site.atomic == maximum);
  role.plain_store = site.access == AccessKind::store;
  return role;
}

bool has_same_address(const Site& a, const Site& b) {
  return a.address_base == b.address_base && a.address_offset == b.address_offset;
}

bool has_other_address(const Site& a, const Site& b) {
  if (a.address_base == b.address_base) return a.address_offset != b.address_offset;
  const bool are_known = a.origin != Origin() && b.origin != Origin();
  return (are_known && a.origin != b.origin) ||
         (a.space != b.space && a.space != Space::generic && b.space != Space::generic);
}

bool is_stored_as_data(const Kernel& kernel, const DefUseGraph& graph, std::uint32_t read) {
  const Sites users = graph.fed_by(read, [](const Site& site) { return site.is(SiteKind::compare); });
  const auto is_fed = [&](std::uint32_t reg) {
    const auto writes_it = [&](std::uint32_t site) { return std::ranges::count(kernel.sites[site].writes, reg) != 0; };
    return writes_it(read) || std::ranges::any_of(users, writes_it);
  };
  return std::ranges::any_of(users, [&](std::uint32_t user) {
    return kernel.sites[user].access == AccessKind::store && !is_fed(kernel.sites[user].address_base);
  });
}

// A read guesses for the conditional atomics that its value leads to, if they may be on the same address. A loop of
// compare-and-swap confirms its guess, but the guess for a minimum or maximum is good for nothing else.
void mark_guess(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts, std::uint32_t read) {
  const Site& site = kernel.sites[read];
  for (const std::uint32_t later : graph.reachable({read}, is_block_barrier)) {
    const Site& atomic = kernel.sites[later];
    if (!facts.roles[later].conditional || later < read || has_other_address(site, atomic)) continue;
    const bool is_same_scalar = site.origin == atomic.origin && site.origin.kind == Origin::Kind::variable &&
                                kernel.variables[site.origin.index].size == site.width;
    if (!has_same_address(site, atomic) && !is_same_scalar) {
      facts.roles[read].may_guess |= facts.roles[later].operation;
    } else if (atomic.atomic == engine::AtomicOperation::compare_and_swap || !is_stored_as_data(kernel, graph, read)) {
      facts.roles[read].guesses = true;
    }
    facts.roles[later].is_guessed = true;
  }
}

// Flags have fixed places, or places that the data names. An element that a thread picks by arithmetic is data.
bool reads_an_element(const Kernel& kernel, const DefUseGraph& graph, std::uint32_t read) {
  const Sites sources = graph.sources_of(kernel.sites[read].reads);
  const auto any = [&](auto test) {
    return std::ranges::any_of(sources, [&](std::uint32_t site) { return test(kernel.sites[site]); });
  };
  return kernel.sites[read].space == Space::shared &&
         any([](const Site& site) { return site.is(SiteKind::add, SiteKind::multiply); }) &&
         !any([](const Site& site) { return site.access != AccessKind::none; });
}

bool compares_two_elements(const Kernel& kernel, const DefUseGraph& graph, const Site& compare) {
  return compare.is(SiteKind::compare) &&
         std::ranges::count_if(graph.sources_of(compare.reads), [&](std::uint32_t site) {
           return kernel.sites[site].is_volatile && reads_an_element(kernel, graph, site);
         }) > 1;
}

// Data is stored somewhere, decides nothing or is one of many elements, and no loop waits for it.
void mark_volatile_read(const Kernel& kernel, const DefUseGraph& graph, bool decides, std::uint32_t read, Role& role) {
  const bool is_element = decides && reads_an_element(kernel, graph, read);
  bool retries = decides && graph.can_retry(read), spins = false, is_stored = false;
  for (const std::uint32_t user : graph.fed_by(read)) {
    const Site& site = kernel.sites[user];
    spins |= site.is(SiteKind::branch) && graph.leaves_loop_of(user, read);
    spins |= site.atomic == engine::AtomicOperation::compare_and_swap;
    retries = retries && !(is_element && compares_two_elements(kernel, graph, site));
    is_stored |= site.access == AccessKind::store;
    role.updates |= site.access == AccessKind::store && has_same_address(site, kernel.sites[read]);
  }
  role.payload = !decides;
  role.is_compared = decides && !is_stored;
  role.passes_data = !spins && !retries && (!role.is_compared || is_element);
}

bool stores_constant(const Kernel& kernel, const DefUseGraph& graph, const Site& store) {
  std::vector<std::uint32_t> values = store.reads;
  std::erase(values, store.address_base);
  return std::ranges::all_of(graph.sources_of(values),
                             [&](std::uint32_t site) { return kernel.sites[site].is(SiteKind::move); });
}

// Tells polling, guessing and plain data apart by where a load's value goes.
void mark_uses(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts) {
  const std::vector<bool> decides = graph.feeding([](const Site& site) {
    return site.is(SiteKind::compare) || site.atomic == engine::AtomicOperation::compare_and_swap;
  });
  const bool has_conditional = std::ranges::any_of(facts.roles, &Role::conditional);
  for (const std::uint32_t index : facts.accesses) {
    const Site& site = kernel.sites[index];
    Role& role = facts.roles[index];
    if (role.kind == Kind::read && has_conditional && decides[index]) mark_guess(kernel, graph, facts, index);
    role.guesses |= role.kind == Kind::read && graph.opaque();
    role.stores_constant = role.plain_store && site.is_volatile && stores_constant(kernel, graph, site);
    if (role.kind == Kind::strong_read && site.is_volatile && !graph.opaque())
      mark_volatile_read(kernel, graph, decides[index], index, role);
    role.waits = role.observes && !role.passes_data &&
                 (decides[index] || graph.opaque() || site.basic_block < kernel.entry_block);
    role.unchecked = role.kind == Kind::read && site.reads.empty() && graph.only_selected(site);
    facts.waits_for_signal |= role.observes && !role.is_mbarrier && (decides[index] || graph.opaque());
    facts.passes_volatile_data |= role.passes_data;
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
  if (graph.opaque() || facts.has_late_copy || facts.is_asynchronous) return;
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
        return (writes(kind) || writes(other_kind)) &&
               (!is_strong(kind) || !is_strong(other_kind) || facts.roles[site].passes_data ||
                facts.roles[other].passes_data) &&
               !in_different_variables(kernel, kernel.sites[site], kernel.sites[other]);
      };
      if (std::ranges::any_of(region, conflicts)) facts.roles[site].quiet_in_shared = false;
    }
  }
}

void mark_idle_fences(const Kernel& kernel, const DefUseGraph& graph, SiteRoles& facts) {
  const auto signals = [&](std::uint32_t site) { return facts.roles[site].kind == Kind::strong_write; };
  Sites observers;
  std::ranges::copy_if(facts.accesses, std::back_inserter(observers),
                       [&](std::uint32_t site) { return facts.roles[site].observes; });
  const bool can_signal = std::ranges::any_of(facts.accesses, signals);
  if (graph.opaque() && (can_signal || !observers.empty())) return;

  const Sites after_a_read = graph.reachable(std::move(observers));
  for (std::uint32_t site = 0; site < kernel.sites.size(); ++site) {
    if (!kernel.sites[site].is_fence || std::ranges::count(after_a_read, site) != 0) continue;
    if (can_signal && std::ranges::any_of(graph.reachable({site}), signals)) continue;
    facts.roles[site].pairs_with_nothing = facts.has_idle_fence = true;
  }
}

std::vector<Origin> scattered_origins(const Kernel& kernel, const DefUseGraph& graph) {
  const std::vector<bool> from_data = graph.registers_fed_by([](const Site& site) {
    return site.access != AccessKind::none && site.space != Space::parameter && site.space != Space::constant;
  });
  std::vector<Origin> origins;
  for (const Site& site : kernel.sites) {
    if (site.access == AccessKind::load || !may_be(site, Space::global) ||
        std::ranges::count(origins, site.origin) != 0)
      continue;
    if (graph.opaque() || (site.address_base < from_data.size() && from_data[site.address_base]))
      origins.push_back(site.origin);
  }
  return origins;
}

SiteRoles find_roles(const Kernel& kernel) {
  SiteRoles facts;
  facts.roles.resize(kernel.sites.size());
  bool signals = false, releases = false;
  for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
    const Site& site = kernel.sites[index];
    facts.has_barrier |= site.is(SiteKind::barrier);
    facts.has_local_barrier |= !site.orders_global;
    facts.lanes_talk |= site.is_warp_collective() && !site.is(SiteKind::warp_barrier);
    facts.reads_asynchronously |=
        site.is(SiteKind::warpgroup_product) ||
        (site.is(SiteKind::bulk_copy) && !(site.access == AccessKind::load && site.space == Space::global));
    facts.is_asynchronous |= site.is(SiteKind::warpgroup_product, SiteKind::bulk_copy, SiteKind::remote_store,
                                     SiteKind::cluster_barrier, SiteKind::mbarrier);
    facts.has_fence |= site.is_fence;
    if (site.access == AccessKind::none) continue;
    Role& role = facts.roles[index] = role_by_opcode(site);
    role.number = static_cast<std::uint32_t>(facts.accesses.size());
    facts.accesses.push_back(index);
    signals |= role.kind == Kind::strong_write;
    releases |= role.releases && !role.is_mbarrier;
    facts.has_late_copy |= role.completes_later;
    facts.narrow_scopes |= (role.block_scope || role.cluster_scope) && !role.is_mbarrier && may_be(site, Space::global);
  }
  facts.hands_over = releases || ((signals || facts.has_local_barrier) && facts.has_fence);
  facts.orders_some_threads = facts.hands_over || facts.is_asynchronous || kernel.has_partial_barriers;
  if (kernel.sites.empty()) return facts;

  const DefUseGraph graph(kernel);
  mark_uses(kernel, graph, facts);
  mark_quiet_sites(kernel, graph, facts);
  facts.scattered_origins = scattered_origins(kernel, graph);
  // A fence may stand in for what these barriers leave out.
  if (facts.has_fence && !facts.has_local_barrier && !kernel.has_cluster_barrier)
    mark_idle_fences(kernel, graph, facts);
  if (facts.reads_asynchronously) facts.early_accumulator_uses = early_accumulator_uses(kernel, graph);
  facts.global_roles = facts.roles;
  for (std::uint32_t index : facts.accesses) {
    const Site& site = kernel.sites[index];
    Role& role = facts.global_roles[index];
    if (copies_to_shared(site)) role.kind = Kind::read;
    if ((may_be(site, Space::global) || copies_to_shared(site)) &&
        (!is_strong(role.kind) || role.block_scope || role.cluster_scope || role.payload || role.passes_data) &&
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
