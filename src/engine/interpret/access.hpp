// Turns a warp's addresses into checked parts of memory. No device address reaches host memory by another way.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

// The lanes of an access that lie in one object, all of them in bounds and aligned.
struct Part {
  const ObjectBounds& bounds;
  const simd::Pattern& pattern;
  std::uint64_t base;   // The first lane's address within its space.
  Allocation* storage;  // Null for local memory.
  bool continues;

  std::uint64_t offset() const { return base - storage->address; }
  std::byte* data() const { return storage->data + offset(); }
};

using Transfer = void (*)(Executor&, const Op&, const Part&);

// The object that `address` should lie in: the one that the pointer came from, if that is known.
ObjectBounds locate(const Executor& x, Space space, const Origin& origin, std::uint64_t address);

// Whether the bytes lie in the object, and it may have such an access. If not, a fault is reported for the lane.
bool admits(Executor& x, const Op& op, unsigned lane, const ObjectBounds& bounds, std::uint64_t address,
            std::uint64_t bytes, AccessKind kind);

// Copies bytes from a generic address of one lane, as printf does. False if they are not all there.
bool read_generic(const Executor& x, unsigned lane, std::uint64_t address, std::span<std::byte> out);

const simd::Pattern& intern_pattern(Executor& x, const Op& op);

// Lets the operation's later loads take a short cut, if they are like this one.
void remember_checked_load(Executor& x, const Op& op, const Part& part, const Access& event);

// For lanes in several objects or in none. A lane that faults is reported, and its results are zero.
void access_lane_by_lane(Executor& x, const Op& op, Transfer transfer);

inline ThreadBlock& owner_of(const Executor& x, const ObjectBounds& bounds) {
  return bounds.neighbour == 0 || x.block->cluster.empty() ? *x.block : *x.block->cluster[bounds.neighbour - 1];
}

inline Allocation* storage_of(const Executor& x, const ObjectBounds& bounds) {
  return bounds.space == Space::shared ? &owner_of(x, bounds).shared : bounds.allocation;
}

inline std::byte* local_byte(const Executor& x, unsigned lane, std::uint64_t address) {
  return reinterpret_cast<std::byte*>(&x.warp->local[address / 4 * x.width + lane]) + address % 4;
}

inline Access event_of(const Executor& x, const Op& op, const Part& part) {
  const bool in_allocation = part.bounds.space == Space::global || part.bounds.space == Space::constant;
  return {.warp = &x.warp->info,
          .site = op.site,
          .kind = op.access.kind,
          .space = part.bounds.space,
          .width = static_cast<std::uint8_t>(op.access.bytes()),
          .continues = part.continues,
          .base = part.base,
          .pattern = &part.pattern,
          .allocation = in_allocation ? part.storage : nullptr,
          .memory = part.storage != nullptr ? part.data() : nullptr,
          .owner = &owner_of(x, part.bounds) != x.block ? &owner_of(x, part.bounds).info : nullptr};
}

inline void announce(const Executor& x, const Op& op, const Access& event) {
  if (op.access.silent || event.space == Space::parameter) return;
  for (Observer* observer : x.observers) observer->access(event);
}

template <class Address>
bool matches_pattern(const Executor& x, const simd::Pattern& pattern, const Address* addresses, Address first) {
  return x.simd.of<Address>().matches(pattern, addresses, first, x.width);
}

// Whether the lanes have the pattern that the operation's cache holds.
template <auto kMatches, class Address>
bool repeats_pattern(const Executor& x, const Op& op, const Address* addresses, Address first) {
  const PatternCache& cache = x.pattern_caches[op.pattern_cache];
  return op.access.repeats_addresses ? cache.pattern->id == cache.id
                                     : cache.pattern->lanes == x.mask && kMatches(x, *cache.pattern, addresses, first);
}

// The handler of an operation whose first operand is an address of type Address.
template <class Address, Transfer kTransfer, auto kMatches = matches_pattern<Address>>
void access(Executor& x, const Op& op) {
  PatternCache& cache = x.pattern_caches[op.pattern_cache];
  const Address* const addresses = x.lanes<Address>(op.operand(0));
  const Address first = addresses[x.first_lane()];
  if (!repeats_pattern<kMatches>(x, op, addresses, first)) [[unlikely]]
    cache.pattern = &intern_pattern(x, op);
  const simd::Pattern& pattern = *cache.pattern;
  cache.id = pattern.id;
  const ObjectBounds& bounds = x.cached_bounds[op.bounds_cache];
  const std::uint64_t base = static_cast<Address>(first + static_cast<Address>(op.offset));
  const std::uint64_t bytes = op.access.bytes(), lowest = base + pattern.lowest - bounds.start;
  if (lowest >= bounds.size || lowest + pattern.span + bytes > bounds.size ||
      ((base | pattern.offset_bits) & (bytes - 1)) != 0) [[unlikely]] {
    return access_lane_by_lane(x, op, kTransfer);
  }
  kTransfer(x, op, {bounds, pattern, base - bounds.bias, storage_of(x, bounds), false});
}

template <Transfer kTransfer>
Handler access_handler(const AccessShape& shape, unsigned /*width*/ = 0) {
  return shape.wide_address ? access<std::uint64_t, kTransfer> : access<std::uint32_t, kTransfer>;
}

// The address that one lane of such an operation uses.
inline std::uint64_t lane_address(const Executor& x, const Op& op, unsigned lane) {
  if (op.access.wide_address) return x.lanes<std::uint64_t>(op.operand(0))[lane] + op.offset;
  return x.lanes<std::uint32_t>(op.operand(0))[lane] + static_cast<std::uint32_t>(op.offset);
}

// A fault of one lane's access, placed relative to its object.
Fault fault_at(const Executor& x, const Op& op, Fault::Kind kind, unsigned lane, const ObjectBounds& bounds,
               std::uint64_t address);

// The 64-bit argument at `offset`, or 0 if there is none.
std::uint64_t pointer_argument(const Launch& launch, std::uint32_t offset);

// The allocation that a site's pointer came from, or null if that is not known.
Allocation* origin_allocation(const Launch& launch, const Origin& origin);

}  // namespace stridescope::engine
