#include "engine/interpret/access.hpp"

#include <algorithm>
#include <cstring>

#include "engine/address_map.hpp"

namespace stridescope::engine {
namespace {

const Variable* origin_variable(const LaunchState& run, Space space, const Origin& origin) {
  if (origin.kind == Origin::Kind::variable) {
    const Variable& variable = run.kernel.variables[origin.index];
    return variable.space == space ? &variable : nullptr;
  }
  if (origin.kind != Origin::Kind::parameter || space != Space::shared) return nullptr;
  const auto& arguments = run.launch.shared_arguments;
  const auto found = std::ranges::find(arguments, pointer_argument(run.launch, origin.index), &Variable::address);
  return found == arguments.end() ? nullptr : &*found;
}

std::uint64_t stack_bytes(const Executor& x) { return x.warp->local.size() * 4 / x.width; }

bool holds(const ObjectBounds& bounds, std::uint64_t address, std::uint64_t bytes) {
  return bytes <= bounds.size && address - bounds.start <= bounds.size - bytes;
}

bool is_freed(const ObjectBounds& bounds) {
  return (bounds.allocation != nullptr && bounds.allocation->freed()) ||
         (bounds.region != nullptr && bounds.region->freed);
}

bool is_forbidden(const ObjectBounds& bounds, AccessKind kind) {
  return bounds.region != nullptr && ((kind != AccessKind::store && !bounds.region->readable) ||
                                      (kind != AccessKind::load && !bounds.region->writable));
}

// A pointer with a bias may happen to lie inside some allocation, and then reaches across the gap into its own. An
// index that has wrapped might do that too, but only for an array of 2 GiB or more.
Allocation* allocation_meant(const Launch& launch, const Origin& origin, std::uint64_t address) {
  constexpr std::uint64_t kLeastLeap = 1ULL << 30, kLeastWrapping = 1ULL << 31;
  Allocation* const own = origin_allocation(launch, origin);
  if (own == nullptr) return launch.memory->nearest(address);
  if (origin.kind != Origin::Kind::parameter || pointer_argument(launch, origin.index) == own->address) return own;
  if (address - own->address + kLeastLeap < own->size + 2 * kLeastLeap ||
      (address < own->address && own->size >= kLeastWrapping))
    return own;
  Allocation* const other = launch.memory->find(address);
  return other != nullptr ? other : own;
}

// The region that starts last at or before an address, or else the first.
const Region* region_near(const Pool& pool, std::uint64_t address) {
  const auto after = pool.regions.upper_bound(address);
  return &(after == pool.regions.begin() ? after : std::prev(after))->second;
}

const Region* region_of(const Launch& launch, const Allocation& allocation, const Origin& origin,
                        std::uint64_t address) {
  const bool is_argument = origin.kind == Origin::Kind::parameter;
  if (const auto given = launch.argument_regions.find(origin.index);
      is_argument && given != launch.argument_regions.end())
    return &given->second;
  for (const Pool& pool : allocation.pools) {
    if (pool.regions.empty()) continue;
    // A pointer to the pool's start may be meant to reach all of it.
    const std::uint64_t pointer = is_argument ? pointer_argument(launch, origin.index) : pool.address;
    const Region* const own = region_near(pool, pointer);
    if (pointer != pool.address && pointer - own->address < own->size) return own;
    if (address - pool.address < pool.size) return region_near(pool, address);
  }
  return nullptr;
}

bool permits(const ObjectBounds& bounds, AccessKind kind) {
  if (is_freed(bounds)) return false;
  if (bounds.space == Space::parameter) return kind == AccessKind::load;
  return bounds.space != Space::local || kind != AccessKind::atomic;
}

void reject(Executor& x, const Op& op, unsigned lane, const ObjectBounds& bounds, std::uint64_t address) {
  Fault::Kind kind = Fault::Kind::out_of_bounds;
  if (is_freed(bounds)) {
    kind = Fault::Kind::use_after_free;
  } else if (holds(bounds, address, op.access.bytes()) && permits(bounds, op.access.kind)) {
    kind = Fault::Kind::misaligned;
  }
  x.report(fault_at(x, op, kind, lane, bounds, address));
  for (unsigned i = 0; i < op.writes; ++i) {
    if (op.access.element_bytes == 8) {
      x.lanes<std::uint64_t>(op.result(i))[lane] = 0;
    } else {
      x.lanes<std::uint32_t>(op.result(i))[lane] = 0;
    }
  }
}

void remember(Executor& x, const Op& op, const ObjectBounds& bounds) {
  ObjectBounds& cached = x.cached_bounds[op.bounds_cache];
  const bool changed = cached.allocation != bounds.allocation;
  cached = bounds;
  // Recursion deepens one warp's stack at a time, and the cache serves them all.
  if (bounds.space == Space::local && bounds.variable == nullptr) cached.size = x.run.code.stack_bytes;
  if (is_forbidden(bounds, op.access.kind)) cached.size = 0;
  if (changed && (bounds.space == Space::global || bounds.space == Space::constant))
    x.touched.add(*bounds.allocation, op.access.kind);
}

}  // namespace

std::uint64_t pointer_argument(const Launch& launch, std::uint32_t offset) {
  std::uint64_t pointer = 0;
  if (offset + sizeof pointer <= launch.arguments.size())
    std::memcpy(&pointer, &launch.arguments[offset], sizeof pointer);
  return pointer;
}

Allocation* origin_allocation(const Launch& launch, const Origin& origin) {
  if (origin.kind == Origin::Kind::unknown) return nullptr;
  const std::uint64_t pointer = origin.kind == Origin::Kind::parameter ? pointer_argument(launch, origin.index)
                                                                       : launch.kernel->variables[origin.index].address;
  Allocation* const allocation = launch.memory->nearest(pointer);
  // A program may register neighbouring ranges of one host array, and may pass a pointer less an offset that the kernel
  // adds again.
  return allocation != nullptr && allocation->kind != MemoryKind::host && allocation->holds(pointer, 0) ? allocation
                                                                                                        : nullptr;
}

ObjectBounds locate(const Executor& x, Space space, const Origin& origin, std::uint64_t address) {
  ObjectBounds bounds{.space = space};
  if (space == Space::generic) {
    bounds.space = space_of_generic(address);
    bounds.bias = window_base(bounds.space);
  }
  if (bounds.space == Space::parameter) {
    bounds.allocation = &x.run.arguments;
  } else if (bounds.space == Space::global || bounds.space == Space::constant) {
    bounds.allocation = allocation_meant(x.run.launch, origin, address);
  } else if ((bounds.variable = origin_variable(x.run, bounds.space, origin)) != nullptr) {
    bounds.start = bounds.variable->address;
    bounds.size = bounds.variable->size != 0 ? bounds.variable->size : x.run.launch.dynamic_shared_bytes;
  } else {
    bounds.size = bounds.space == Space::shared ? x.run.shared_bytes : stack_bytes(x);
    const std::uint64_t neighbour = (address - bounds.bias) >> kNeighbourShift;
    if (bounds.space == Space::shared && neighbour <= x.run.launch.cluster_size()) {
      bounds.neighbour = static_cast<std::uint32_t>(neighbour);
      bounds.bias += neighbour << kNeighbourShift;
    }
  }
  if (bounds.allocation != nullptr) {
    bounds.start = bounds.allocation->address;
    bounds.size = bounds.allocation->size;
    if ((bounds.region = region_of(x.run.launch, *bounds.allocation, origin, address)) != nullptr) {
      bounds.start = bounds.region->address;
      bounds.size = bounds.region->size;
    }
  }
  if (bounds.space == Space::shared || bounds.space == Space::local) {
    const std::uint64_t limit = bounds.space == Space::shared ? x.run.shared_bytes : stack_bytes(x);
    bounds.size = std::min(bounds.size, limit - std::min(limit, bounds.start));
  }
  bounds.start += bounds.bias;
  return bounds;
}

bool admits(Executor& x, const Op& op, unsigned lane, const ObjectBounds& bounds, std::uint64_t address,
            std::uint64_t bytes, AccessKind kind) {
  if (holds(bounds, address, bytes) && permits(bounds, kind)) return true;
  const std::uint64_t first_outside =
      holds(bounds, address, 1) && !is_freed(bounds) ? bounds.start + bounds.size : address;
  x.report(fault_at(x, op, is_freed(bounds) ? Fault::Kind::use_after_free : Fault::Kind::out_of_bounds, lane, bounds,
                    first_outside));
  return false;
}

bool read_generic(const Executor& x, unsigned lane, std::uint64_t address, std::span<std::byte> out) {
  const ObjectBounds bounds = locate(x, Space::generic, {}, address);
  if (!holds(bounds, address, out.size()) || !permits(bounds, AccessKind::load)) return false;
  const Allocation* const storage = storage_of(x, bounds);
  address -= bounds.bias;
  for (std::byte& byte : out) {
    byte = storage != nullptr ? storage->data[address - storage->address] : *local_byte(x, lane, address);
    ++address;
  }
  return true;
}

const simd::Pattern& intern_pattern(Executor& x, const Op& op) {
  simd::Pattern& fresh = x.patterns.blank();
  if (op.access.wide_address) {
    x.simd.wide.describe(fresh, x.lanes<std::uint64_t>(op.operand(0)), x.mask, x.width);
  } else {
    x.simd.word.describe(fresh, x.lanes<std::uint32_t>(op.operand(0)), x.mask, x.width);
  }
  return x.patterns.intern(x.width);
}

void remember_checked_load(Executor& x, const Op& op, const Part& part, const Access& event) {
  const ObjectBounds& bounds = part.bounds;
  if (is_forbidden(bounds, AccessKind::load) || bounds.neighbour != 0) return;
  if (op.access.polls || op.access.silent || part.storage == nullptr || bounds.space == Space::parameter) return;
  CheckedLoad& load = x.checked_loads[op.bounds_cache];
  if (load.pattern == 0 || load.event.allocation != event.allocation || load.event.space != event.space) {
    load.listeners = x.observers.size();
    while (load.listeners != 0 && !x.observers[load.listeners - 1]->follows(event)) --load.listeners;
  }
  load.event = event;
  load.event.continues = false;
  const bool needs_prefix = bounds.space != Space::shared && x.run.check_definedness;
  const std::uint64_t prefix = part.storage->defined.prefix(),
                      skipped = bounds.start - bounds.bias - part.storage->address;
  const std::uint64_t size = needs_prefix ? std::min(bounds.size, prefix - std::min(prefix, skipped)) : bounds.size;
  const std::uint64_t covered = part.pattern.span + op.access.bytes();
  load.pattern = covered <= size ? part.pattern.id : 0;
  load.lowest_base = bounds.start - part.pattern.lowest;
  load.range = size - covered;
  load.bias = bounds.bias;
  load.to_host = reinterpret_cast<std::uintptr_t>(part.storage->data) - part.storage->address;
  load.reach = part.pattern.highest + op.access.bytes();
}

Fault fault_at(const Executor& x, const Op& op, Fault::Kind kind, unsigned lane, const ObjectBounds& bounds,
               std::uint64_t address) {
  return {.kind = kind,
          .site = op.site,
          .count = 1,
          .thread = x.thread(lane),
          .space = bounds.space,
          .address = address - bounds.bias,
          .allocation = bounds.space == Space::parameter ? nullptr : bounds.allocation,
          .variable = bounds.variable,
          .offset = static_cast<std::int64_t>(address - bounds.start),
          .object_size = bounds.size,
          .region = bounds.region};
}

void access_lane_by_lane(Executor& x, const Op& op, Transfer transfer) {
  const LaneMask all = x.mask;
  const unsigned unmasked_banks = x.unmasked_banks;
  const Origin origin = op.access.silent ? Origin{} : x.run.kernel.sites[op.site].origin;
  const unsigned bytes = op.access.bytes();
  bool continues = false;
  x.unmasked_banks = 0;
  for (LaneMask remaining = all; remaining != 0;) {
    const auto first = static_cast<unsigned>(std::countr_zero(remaining));
    const std::uint64_t address = lane_address(x, op, first);
    const ObjectBounds bounds = locate(x, op.access.space, origin, address);
    const auto valid = [&](std::uint64_t at) { return holds(bounds, at, bytes) && at % bytes == 0; };
    if (!valid(address) || !permits(bounds, op.access.kind)) {
      reject(x, op, first, bounds, address);
      remaining &= remaining - 1;
      continue;
    }
    x.mask = 0;
    for (const unsigned lane : SetBits(remaining)) x.mask |= LaneMask{valid(lane_address(x, op, lane))} << lane;
    remaining &= ~x.mask;
    if (is_forbidden(bounds, op.access.kind)) {
      Fault fault = fault_at(x, op, Fault::Kind::forbidden_access, first, bounds, address);
      fault.count = std::popcount(x.mask);
      x.report(fault);
    }
    remember(x, op, bounds);
    transfer(x, op, {bounds, intern_pattern(x, op), address - bounds.bias, storage_of(x, bounds), continues});
    continues = true;
  }
  x.mask = all;
  x.unmasked_banks = unmasked_banks;
}

}  // namespace stridescope::engine
