#include "engine/touched_allocations.hpp"

#include <algorithm>

#include "engine/interpret/access.hpp"

namespace stridescope::engine {
namespace {

// Adds the allocation that a site's pointer came from. False if the site could reach another.
bool add_target(const Launch& launch, const Site& site, TouchedAllocations& touched) {
  const auto in_allocation = [](Space space) { return space == Space::global || space == Space::constant; };
  if (site.access == AccessKind::none || (!in_allocation(site.space) && site.space != Space::generic)) return true;
  if (site.origin.kind == Origin::Kind::variable && !in_allocation(launch.kernel->variables[site.origin.index].space))
    return true;
  if (Allocation* const allocation = origin_allocation(launch, site.origin)) {
    touched.add(*allocation, site.access);
    return true;
  }
  // An optional array that is null holds nothing.
  return site.origin.kind == Origin::Kind::parameter && pointer_argument(launch, site.origin.index) == 0;
}

}  // namespace

void TouchedAllocations::add(const Touch& touch) {
  Touch& known = touches_[touch.allocation];
  known = {touch.allocation, known.read || touch.read, known.written || touch.written};
}

void TouchedAllocations::add(const TouchedAllocations& others) {
  for (const auto& [allocation, touch] : others.touches_) add(touch);
}

std::vector<Touch> TouchedAllocations::list() const {
  std::vector<Touch> list;
  list.reserve(touches_.size());
  for (const auto& [allocation, touch] : touches_) list.push_back(touch);
  std::ranges::sort(list, {}, [](const Touch& touch) { return touch.allocation->id; });
  return list;
}

void add_named_allocations(const Launch& launch, Outcome& outcome) {
  TouchedAllocations touched;
  for (const Touch& touch : outcome.touched) touched.add(touch);
  for (const Site& site : launch.kernel->sites) {
    if (site.access != AccessKind::none && outcome.counts[site.basic_block].executions != 0)
      add_target(launch, site, touched);
  }
  outcome.touched = touched.list();
}

std::optional<std::vector<Touch>> reachable_allocations(const Launch& launch) {
  TouchedAllocations touched;
  for (const Site& site : launch.kernel->sites) {
    if (!add_target(launch, site, touched)) return std::nullopt;
  }
  return touched.list();
}

std::optional<std::vector<const Allocation*>> writable_allocations(const Launch& launch) {
  TouchedAllocations touched;
  for (const Site& site : launch.kernel->sites) {
    if (site.access != AccessKind::load && !add_target(launch, site, touched)) return std::nullopt;
  }
  std::vector<const Allocation*> allocations;
  for (const Touch& touch : touched.list()) allocations.push_back(touch.allocation);
  return allocations;
}

}  // namespace stridescope::engine
