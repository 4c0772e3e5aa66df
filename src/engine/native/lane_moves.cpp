// Gathers and scatters are long in vector code, so compiled kernels call these instead of each holding a copy.
#include "engine/native/lane_moves.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "engine/semantics/integer.hpp"
#include "support/bits.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/native/lane_moves.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "engine/interpret/simd/lanes_inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::native::HWY_NAMESPACE {
namespace {

namespace lanes = simd::HWY_NAMESPACE;
namespace hn = hwy::HWY_NAMESPACE;
using Four [[gnu::vector_size(16)]] = U32;
using Eight [[gnu::vector_size(32)]] = U32;

// Where an access without active lanes reads.
alignas(64) constexpr std::array<std::byte, 4 * std::size_t{kLongestReach}> kNowhere{};

bool place_nothing(Placement& placement) {
  placement.base = const_cast<std::byte*>(kNowhere.data());
  placement.step = 0;
  return true;
}

// Inactive lanes take the value of the first active one.
template <unsigned kWidth, class T>
HWY_INLINE void level(T* values, LaneMask mask) {
  if (mask == low_bits(kWidth)) return;
  alignas(64) std::array<T, kWidth> first;
  lanes::fill(first.data(), values[std::countr_zero(mask)], kWidth);
  lanes::select(values, mask, values, first.data(), kWidth);
}

HWY_INLINE bool holds(const Window& window, U64 lowest, U64 span) {
  const U64 size = window.end - window.start;
  return span <= std::min<U64>(size, INT32_MAX) && lowest - window.start <= size - span;
}

HWY_INLINE std::byte* on_host(const Frame& frame, const Window& window, U64 address) {
  return reinterpret_cast<std::byte*>(address + window.to_host +
                                      (reinterpret_cast<std::uintptr_t>(frame.shared) & window.shared_bits));
}

// How lanes differ from the first. Most accesses whose pattern could not be proved are one of the first two all the
// same.
enum class Spread : std::uint8_t { none, even, other };

template <unsigned kWidth>
HWY_INLINE Spread spread_of(const U64* values, U32 step) {
  const lanes::Tag<U64> d;
  const auto first = hn::Set(d, values[0]), stride = hn::Set(d, step * hn::Lanes(d));
  auto expected = hn::Add(first, hn::ShiftLeftSame(hn::Iota(d, 0), std::countr_zero(step)));
  auto from_first = hn::Zero(d), from_expected = hn::Zero(d);
  lanes::each_vector(d, kWidth, [&](std::size_t lane) HWY_ATTR {
    const auto some = hn::Load(d, values + lane);
    from_first = hn::Or(from_first, hn::Xor(some, first));
    from_expected = hn::Or(from_expected, hn::Xor(some, expected));
    expected = hn::Add(expected, stride);
  });
  if (hn::AllTrue(d, hn::Eq(from_expected, hn::Zero(d)))) return Spread::even;
  return hn::AllTrue(d, hn::Eq(from_first, hn::Zero(d))) ? Spread::none : Spread::other;
}

// Each lane's bytes follow those of the one before, or else all lanes have the same.
template <unsigned kWidth>
HWY_INLINE bool place_evenly(const Frame& frame, const Window& window, const Reach& reach, U64 first, Spread spread,
                             Placement& placement) {
  const U32 step = spread == Spread::even ? reach.alignment : 0;
  for (U32 lane = 0; lane < kWidth; ++lane) placement.offsets[lane] = static_cast<S32>(lane * step);
  placement.base = on_host(frame, window, first);
  placement.step = step;
  return holds(window, first, (kWidth - 1) * step + reach.bytes) && (first & (reach.alignment - 1)) == 0;
}

// Offsets count from the first lane, so that a gather need not wait for the bounds.
template <unsigned kWidth>
HWY_INLINE bool place(const Frame& frame, const Window& window, const Reach& reach, const S32* __restrict indices,
                      Placement& __restrict placement) {
  const U32 scale = reach.scale;
  const S32 first = indices[0];
  S32 least = INT32_MAX, greatest = INT32_MIN;
  U32 bits = 0;
  for (unsigned lane = 0; lane < kWidth; ++lane) {
    least = integer::minimum(least, indices[lane]);
    greatest = integer::maximum(greatest, indices[lane]);
    const U32 offset = (static_cast<U32>(indices[lane]) - first) * scale;
    placement.offsets[lane] = static_cast<S32>(offset);
    bits |= offset;
  }
  const U64 start = static_cast<U64>(reach.base) + S64{first} * scale;
  if (reach.is_local) {
    for (unsigned lane = 0; lane < kWidth; ++lane) {
      const U32 address = static_cast<U32>(start) + placement.offsets[lane];
      placement.offsets[lane] = static_cast<S32>((address / 4 * kWidth + lane) * 4 + address % 4);
    }
  }
  placement.base = reach.is_local ? reinterpret_cast<std::byte*>(frame.local) : on_host(frame, window, start);
  placement.step = bits == 0 && !reach.is_local ? 0 : -1;
  return holds(window, static_cast<U64>(reach.base) + S64{least} * scale,
               (S64{greatest} - least) * scale + reach.bytes) &&
         ((start | bits) & (reach.alignment - 1)) == 0;
}

// The usual case, in one pass: the scale is a power of two, and even the inactive lanes are in bounds.
template <unsigned kWidth>
HWY_INLINE bool place_in_one_pass(const Frame& frame, const Window& window, const Reach& reach, const U32* indices,
                                  Placement& placement) {
  constexpr U64 kFurthest = 1 << 30;
  const auto first = static_cast<S32>(indices[0]);
  const int shift = std::countr_zero(reach.scale);
  const U64 start = static_cast<U64>(reach.base) + S64{first} * reach.scale;
  if (integer::absolute(first) >= kFurthest || !holds(window, start, reach.bytes) ||
      (start & (reach.alignment - 1)) != 0)
    return false;
  const auto below = static_cast<U32>(std::min<U64>(start - window.start, kFurthest) >> shift),
             above = static_cast<U32>(std::min<U64>(window.end - start - reach.bytes, kFurthest) >> shift);
  const lanes::Tag<U32> d;
  auto furthest = hn::Zero(d), bits = hn::Zero(d), from_even = hn::Zero(d);
  lanes::each_vector(d, kWidth, [&](std::size_t lane) HWY_ATTR {
    const auto distances = hn::Sub(hn::Load(d, indices + lane), hn::Set(d, indices[0]));
    const auto offsets = hn::ShiftLeftSame(distances, shift);
    hn::Store(offsets, d, reinterpret_cast<U32*>(&placement.offsets[lane]));
    furthest = hn::Max(furthest, hn::Add(distances, hn::Set(d, below)));
    bits = hn::Or(bits, offsets);
    from_even =
        hn::Or(from_even, hn::Xor(offsets, hn::ShiftLeftSame(hn::Iota(d, lane), std::countr_zero(reach.alignment))));
  });
  const auto is_zero = [&](auto vector) HWY_ATTR { return hn::AllTrue(d, hn::Eq(vector, hn::Zero(d))); };
  placement.base = on_host(frame, window, start);
  placement.step = is_zero(from_even) ? S64{reach.alignment} : is_zero(bits) ? 0 : -1;
  const auto limit = hn::Set(d, below + above);
  return is_zero(hn::Or(hn::Xor(hn::Max(furthest, limit), limit), hn::And(bits, hn::Set(d, reach.alignment - 1))));
}

template <unsigned kWidth>
HWY_NOINLINE bool place_any_indices(Frame& frame, const Window& window, const Reach& reach, LaneMask mask,
                                    Placement& placement) {
  if (mask == 0) return place_nothing(placement);
  auto* const indices = reinterpret_cast<U32*>(frame.lanes.data());
  level<kWidth>(indices, mask);
  return place<kWidth>(frame, window, reach, reinterpret_cast<const S32*>(indices), placement);
}

template <unsigned kWidth>
bool place_indices(Frame& frame, const Window& window, const Reach& reach, LaneMask mask, Placement& placement) {
  return (std::has_single_bit(reach.scale) && !reach.is_local &&
          place_in_one_pass<kWidth>(frame, window, reach, reinterpret_cast<const U32*>(frame.lanes.data()),
                                    placement)) ||
         place_any_indices<kWidth>(frame, window, reach, mask, placement);
}

template <unsigned kWidth>
HWY_NOINLINE bool place_scattered(Frame& frame, const Window& window, const Reach& reach, LaneMask mask,
                                  Placement& placement) {
  if (mask == 0) return place_nothing(placement);
  level<kWidth>(frame.lanes.data(), mask);
  const U64 first = frame.lanes[0];
  alignas(64) std::array<S32, kWidth> distances;
  U64 overflow = 0;
  for (unsigned lane = 0; lane < kWidth; ++lane) {
    distances[lane] = static_cast<S32>(frame.lanes[lane] - first);
    overflow |= frame.lanes[lane] - first + (1ULL << 31);
  }
  const Reach from_first{static_cast<S64>(first + reach.base), reach.scale, reach.bytes, reach.alignment,
                         reach.is_local};
  return overflow >> 32 == 0 && place<kWidth>(frame, window, from_first, distances.data(), placement);
}

template <unsigned kWidth>
bool place_addresses(Frame& frame, const Window& window, const Reach& reach, LaneMask mask, Placement& placement) {
  const Spread spread = reach.is_local ? Spread::other : spread_of<kWidth>(frame.lanes.data(), reach.alignment);
  return (spread != Spread::other &&
          place_evenly<kWidth>(frame, window, reach, frame.lanes[0] + reach.base, spread, placement)) ||
         place_scattered<kWidth>(frame, window, reach, mask, placement);
}

// Single loads are as fast as a gather instruction on most hosts, and much faster on some.
template <unsigned kWidth, class Element>
HWY_INLINE void gather_words(U32* out, const std::byte* base, const S32* offsets) {
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWidth; lane += 8) {
    const auto at = [&](unsigned i) HWY_ATTR -> U32 { return lanes::element_at<Element>(base + offsets[lane + i]); };
    *reinterpret_cast<Eight*>(out + lane) = Eight{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
  }
}

// Loads each lane's four words at once, and transposes them.
template <unsigned kWidth>
HWY_INLINE void gather_quads(U32* out, const std::byte* base, const S32* offsets) {
  for (unsigned lane = 0; lane < kWidth; lane += 8, out += 8) {
    Eight rows[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; ++i)
      rows[i] = __builtin_shufflevector(lanes::element_at<Four>(base + offsets[lane + i]),
                                        lanes::element_at<Four>(base + offsets[lane + 4 + i]), 0, 1, 2, 3, 4, 5, 6, 7);
    const Eight p = __builtin_shufflevector(rows[0], rows[1], 0, 8, 1, 9, 4, 12, 5, 13),
                q = __builtin_shufflevector(rows[2], rows[3], 0, 8, 1, 9, 4, 12, 5, 13);
    const Eight r = __builtin_shufflevector(rows[0], rows[1], 2, 10, 3, 11, 6, 14, 7, 15),
                s = __builtin_shufflevector(rows[2], rows[3], 2, 10, 3, 11, 6, 14, 7, 15);
    auto* const to = reinterpret_cast<Eight*>(out);
    to[0] = __builtin_shufflevector(p, q, 0, 1, 8, 9, 4, 5, 12, 13);
    to[kWidth / 8] = __builtin_shufflevector(p, q, 2, 3, 10, 11, 6, 7, 14, 15);
    to[2 * kWidth / 8] = __builtin_shufflevector(r, s, 0, 1, 8, 9, 4, 5, 12, 13);
    to[3 * kWidth / 8] = __builtin_shufflevector(r, s, 2, 3, 10, 11, 6, 7, 14, 15);
  }
}

template <unsigned kWidth, class Element>
const void* gather(Frame& frame, const std::byte* base, const S32* offsets, S64 step, unsigned count) {
  using Lane = std::conditional_t<sizeof(Element) == 8, U64, U32>;
  auto* __restrict out = reinterpret_cast<Lane*>(frame.lanes.data());
  if (sizeof(Element) >= 4 && step == sizeof(Element) && count == 1) return base;
  if constexpr (sizeof(Element) == 4) {
    if (count == 4 && step != 0) {
      gather_quads<kWidth>(out, base, offsets);
      return out;
    }
  }
  for (unsigned element = 0; element < count; ++element, base += sizeof(Element), out += kWidth) {
    if (step == 0) {
      lanes::fill<Lane>(out, lanes::element_at<Element>(base), kWidth);
    } else if (step == sizeof(Element)) {
      for (unsigned lane = 0; lane < kWidth; ++lane)
        out[lane] = lanes::element_at<Element>(base + lane * sizeof(Element));
    } else if constexpr (sizeof(Element) == 8) {
      using Wides [[gnu::vector_size(32)]] = U64;
      for (unsigned lane = 0; lane < kWidth; lane += 4) {
        const auto at = [&](unsigned i) HWY_ATTR { return lanes::element_at<U64>(base + offsets[lane + i]); };
        *reinterpret_cast<Wides*>(out + lane) = Wides{at(0), at(1), at(2), at(3)};
      }
    } else {
      gather_words<kWidth, Element>(out, base, offsets);
    }
  }
  return frame.lanes.data();
}

// Every lane writes one element, after that of the lane before.
template <unsigned kWidth, class Element, class Lane>
HWY_INLINE void store_in_a_row(std::byte* base, const Lane* __restrict values, Allocation* unwritten) {
  constexpr std::size_t kBytes = kWidth * sizeof(Element);
  auto* __restrict const to = reinterpret_cast<Element*>(base);
  for (unsigned lane = 0; lane < kWidth; ++lane) to[lane] = static_cast<Element>(values[lane]);
  if (unwritten == nullptr) return;
  const auto offset = static_cast<U64>(base - unwritten->data);
  if (offset % 4 != 0) return unwritten->defined.mark(offset, kBytes);
  std::memset(unwritten->defined.words() + offset / 4, DefinedBytes::kWholeWord, kBytes / 4);
}

template <unsigned kWidth, class Element>
void scatter(const Frame& frame, std::byte* base, const S32* offsets, S64 step, unsigned count, LaneMask mask,
             Allocation* unwritten) {
  using Lane = std::conditional_t<sizeof(Element) == 8, U64, U32>;
  const auto* values = reinterpret_cast<const Lane*>(frame.lanes.data());
  const bool is_whole = mask == low_bits(kWidth);
  if (is_whole && step == sizeof(Element) && count == 1)
    return store_in_a_row<kWidth, Element>(base, values, unwritten);
  if (mask == 0) return;
  if (step == 0) mask = std::bit_floor(mask);  // The last lane's value stays.
  const std::size_t bytes = sizeof(Element) * count, first = std::countr_zero(mask), active = std::popcount(mask);
  const bool is_one_run = step == static_cast<S64>(bytes) && mask >> first == low_bits(active);
  if (unwritten != nullptr) {
    is_one_run ? unwritten->defined.mark(base + first * bytes - unwritten->data, active * bytes)
               : mark_written(*unwritten, base, offsets, bytes, mask);
  }
  if (is_one_run && count == 1 && sizeof(Element) >= 4 && active > 2) {
    std::memcpy(base + first * bytes, values + first, active * bytes);
    return;
  }
  for (unsigned element = 0; element < count; ++element, base += sizeof(Element), values += kWidth) {
    if (is_whole && step != 0) {
#pragma GCC unroll 8
      for (unsigned lane = 0; lane < kWidth; ++lane) std::memcpy(base + offsets[lane], values + lane, sizeof(Element));
    } else {
      for (const unsigned lane : SetBits(mask)) std::memcpy(base + offsets[lane], values + lane, sizeof(Element));
    }
  }
}

template <unsigned kWidth>
void add_for_width(Services& services) {
  services.place_indices = place_indices<kWidth>;
  services.place_addresses = place_addresses<kWidth>;
  services.gather = {gather<kWidth, std::uint8_t>, gather<kWidth, std::uint16_t>, gather<kWidth, U32>,
                     gather<kWidth, U64>};
  services.scatter = {scatter<kWidth, std::uint8_t>, scatter<kWidth, std::uint16_t>, scatter<kWidth, U32>,
                      scatter<kWidth, U64>};
}

}  // namespace

void add_moves(Services& services, unsigned width) {
  width == 32 ? add_for_width<32>(services) : add_for_width<64>(services);
}

}  // namespace stridescope::engine::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::engine::native {

HWY_EXPORT(add_moves);

void add_lane_moves(Services& services, unsigned width) { HWY_DYNAMIC_DISPATCH(add_moves)(services, width); }

void mark_written(Allocation& allocation, const std::byte* base, const std::int32_t* offsets, unsigned bytes,
                  LaneMask lanes) {
  std::uint8_t* const words = allocation.defined.words();
  const std::int64_t start = base - allocation.data;
  for (const unsigned lane : SetBits(lanes)) {
    const auto offset = static_cast<std::uint64_t>(start + offsets[lane]);
    // An access is aligned, so it covers whole words or lies within one.
    if (bytes >= 4) {
      for (unsigned word = 0; word < bytes / 4; ++word) words[offset / 4 + word] = DefinedBytes::kWholeWord;
    } else if (const auto bits = low_bits(bytes) << offset % 4;
               (std::atomic_ref(words[offset / 4]).load(std::memory_order_relaxed) & bits) != bits) {
      allocation.defined.mark(offset, bytes);
    }
  }
}

}  // namespace stridescope::engine::native
#endif
