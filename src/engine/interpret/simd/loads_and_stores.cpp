// The engine's hottest path. The common shapes each get a handler with everything inlined and its loops unrolled.
#include "engine/interpret/simd/loads_and_stores.hpp"

#include "engine/interpret/progress.hpp"
#include "engine/interpret/transfers.hpp"
#include "engine/interpret/undefined_values.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/interpret/simd/loads_and_stores.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "engine/interpret/simd/lanes_inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::simd::HWY_NAMESPACE {
namespace {

[[gnu::noinline]] void announce_to(std::span<Observer* const> observers, const Access& event) {
  for (Observer* observer : observers) observer->access(event);
}

// T is the type of the registers. A count of 0 stands for any count, any element and any warp width.
template <class T, unsigned kCount>
struct Mover {
  static constexpr unsigned kMostRegisters = kCount != 0 ? kCount : 8;

  static unsigned count(const Op& op) { return kCount != 0 ? kCount : op.access.count; }
  static unsigned width(const Executor& x) { return kCount != 0 ? 32 : x.width; }
  static bool in_vectors(const Op& op, const Part& part) {
    return part.storage != nullptr && (kCount != 0 || op.access.element_bytes >= 4);
  }

  template <class Address>
  static bool has_pattern(const Executor& x, const Pattern& pattern, const Address* addresses, Address first) {
    return matches(pattern, addresses, first, width(x));
  }

  static void look_ahead(Executor& x, const Op& op, const Part& part) {
    if (part.bounds.space == Space::global)
      x.lookaheads[op.bounds_cache].prefetch(x.quantum, part.data(), part.pattern);
  }

  // Fills the operation's results through move(where to put each).
  static void write_results(Executor& x, const Op& op, auto move) {
    std::array<T*, kMostRegisters> out{};
    for (unsigned i = 0; i < count(op); ++i) out[i] = x.result<T>(op.result(i), i);
    move(out.data());
    for (unsigned i = 0; i < count(op); ++i) {
      if (!x.writes_whole(op.result(i)))
        select(x.lanes<T>(op.result(i)), x.mask, out[i], x.lanes<T>(op.result(i)), width(x));
    }
  }

  static void load_part(Executor& x, const Op& op, const Part& part) {
    look_ahead(x, op, part);
    write_results(x, op, [&](T* const* out) HWY_ATTR {
      if (in_vectors(op, part)) return load(out, count(op), part.data(), part.pattern, width(x));
      load_scalars(x, op, part, reinterpret_cast<void* const*>(out));
    });
    if (may_be_undefined(x, op, part)) [[unlikely]]
      note_undefined_elements(x, op, part);
    if (part.storage == nullptr && x.run.check_definedness) note_undefined_locals(x, op, part);
    if (op.access.polls && part.storage != nullptr) [[unlikely]]
      note_poll(x, op, part);
    const Access event = event_of(x, op, part);
    if (kCount != 0) remember_checked_load(x, op, part, event);
    announce(x, op, event);
  }

  // Most loads repeat the one before with another base.
  template <class Address>
  [[gnu::flatten]] static void load_again(Executor& x, const Op& op) {
    PatternCache& cache = x.pattern_caches[op.pattern_cache];
    CheckedLoad& checked = x.checked_loads[op.bounds_cache];
    const Pattern& pattern = *cache.pattern;
    const Address* const addresses = x.lanes<Address>(op.operand(0));
    const Address first = addresses[x.first_lane()];
    const std::uint64_t address = static_cast<Address>(first + static_cast<Address>(op.offset));
    if (pattern.id != checked.pattern || checked.pattern == 0 || address - checked.lowest_base > checked.range ||
        address % (sizeof(T) * kCount) != 0 || !repeats_pattern<has_pattern<Address>>(x, op, addresses, first))
        [[unlikely]] {
      return run<Address, load_part>(x, op);
    }
    const std::uint64_t base = address - checked.bias;
    const auto* data = reinterpret_cast<const std::byte*>(base + checked.to_host);
    if (checked.event.space == Space::shared) {
      const Allocation& shared = x.block->shared;
      if (base + checked.reach > shared.defined.prefix() && x.run.check_definedness &&
          !has_whole_words<sizeof(T) * kCount>(shared.defined, base, pattern, width(x))) [[unlikely]] {
        return run<Address, load_part>(x, op);
      }
      data = shared.data + base;
    } else {
      x.lookaheads[op.bounds_cache].prefetch(x.quantum, data, pattern);
    }
    cache.id = pattern.id;
    write_results(x, op, [&](T* const* out) HWY_ATTR { load(out, kCount, data, pattern, width(x)); });
    checked.event.warp = &x.warp->info;
    checked.event.base = base;
    checked.event.memory = data;
    if (checked.listeners == 1) return x.observers[0]->access(checked.event);
    announce_to(std::span(x.observers).first(checked.listeners), checked.event);
  }

  static void store_part(Executor& x, const Op& op, const Part& part) {
    look_ahead(x, op, part);
    std::array<const T*, kMostRegisters> values{};
    for (unsigned i = 0; i < count(op); ++i) values[i] = x.lanes<T>(op.operand(1 + i));
    const auto* const untyped = reinterpret_cast<const void* const*>(values.data());
    Access event = event_of(x, op, part);
    if (x.run.wants_stored_values && part.storage != nullptr) {
      if (kCount > 1) store_contiguous(values.data(), kCount, reinterpret_cast<T*>(&x.staging), width(x));
      event.stored = kCount > 1 ? reinterpret_cast<const std::byte*>(&x.staging) : pack_values(x, op, untyped);
    }
    announce(x, op, event);
    x.progressed |= !op.access.silent;
    if (part.storage != nullptr) prepare_write(x, op, part);
    if (part.storage == nullptr && x.run.check_definedness) define_locals(x, op, part);
    in_vectors(op, part) ? store(values.data(), count(op), part.data(), part.pattern, width(x))
                         : store_scalars(x, op, part, untyped);
  }

  template <class Address, Transfer kTransfer>
  [[gnu::flatten, gnu::noinline]] static void run(Executor& x, const Op& op) {
    access<Address, kTransfer, has_pattern<Address>>(x, op);
  }

  static Handler handler(const AccessShape& shape) {
    if constexpr (kCount != 0) {
      if (shape.kind == AccessKind::load && !shape.polls && !shape.silent && shape.space != Space::local)
        return shape.wide_address ? load_again<std::uint64_t> : load_again<std::uint32_t>;
    }
    if (shape.kind == AccessKind::load)
      return shape.wide_address ? run<std::uint64_t, load_part> : run<std::uint32_t, load_part>;
    return shape.wide_address ? run<std::uint64_t, store_part> : run<std::uint32_t, store_part>;
  }
};

}  // namespace

Handler choose_handler(const AccessShape& shape, unsigned width) {
  const unsigned count = width == 32 && shape.element_bytes >= 4 ? shape.count : 0;
  if (shape.element_bytes == 8) {
    if (count == 1) return Mover<std::uint64_t, 1>::handler(shape);
    return count == 2 ? Mover<std::uint64_t, 2>::handler(shape) : Mover<std::uint64_t, 0>::handler(shape);
  }
  if (count == 1) return Mover<std::uint32_t, 1>::handler(shape);
  if (count == 2) return Mover<std::uint32_t, 2>::handler(shape);
  return count == 4 ? Mover<std::uint32_t, 4>::handler(shape) : Mover<std::uint32_t, 0>::handler(shape);
}

}  // namespace stridescope::engine::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::engine::simd {

HWY_EXPORT(choose_handler);

Handler move_handler(const AccessShape& shape, unsigned width) {
  return HWY_DYNAMIC_DISPATCH(choose_handler)(shape, width);
}

}  // namespace stridescope::engine::simd
#endif
