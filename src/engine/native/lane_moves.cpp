// Gathers and scatters are long in vector code, so compiled kernels call these instead of each holding a copy.
#include "engine/native/lane_moves.hpp"

#include <algorithm>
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
  placement = {.base = const_cast<std::byte*>(kNowhere.data())};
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

// Most accesses whose pattern could not be proved are contiguous all the same. Lanes are `step` apart in those.
template <unsigned kWidth, class T>
HWY_INLINE bool is_contiguous(const T* values, T step) {
  const lanes::Tag<T> d;
  auto expected = hn::Set(d, values[0]), differences = hn::Zero(d);
  alignas(64) std::array<T, 16> steps;
  for (U32 lane = 0; lane < hn::Lanes(d); ++lane) steps[lane] = U64{lane} * static_cast<U32>(step);
  expected = hn::Add(expected, hn::Load(d, steps.data()));
  lanes::each_vector(d, kWidth, [&](std::size_t lane) HWY_ATTR {
    differences = hn::Or(differences, hn::Xor(hn::Load(d, values + lane), expected));
    expected = hn::Add(expected, hn::Set(d, static_cast<T>(step * hn::Lanes(d))));
  });
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

template <unsigned kWidth>
HWY_INLINE bool place_contiguous(const Frame& frame, const Window& window, const Reach& reach, U64 first,
                                 Placement& placement) {
  const U32 step = reach.alignment;
  for (U32 lane = 0; lane < kWidth; ++lane) placement.offsets[lane] = static_cast<S32>(lane * step);
  placement.base = on_host(frame, window, first);
  placement.step = step;
  return holds(window, first, (kWidth - 1) * step + reach.bytes) && (first & (step - 1)) == 0;
}

template <unsigned kWidth>
HWY_INLINE bool place(const Frame& frame, const Window& window, const Reach& reach, const S32* __restrict indices,
                      Placement& __restrict placement) {
  S32 least = INT32_MAX, greatest = INT32_MIN;
  for (unsigned lane = 0; lane < kWidth; ++lane) {
    least = integer::minimum(least, indices[lane]);
    greatest = integer::maximum(greatest, indices[lane]);
  }
  const U32 scale = reach.scale, alignment = reach.alignment;
  U32 bits = 0;
  for (unsigned lane = 0; lane < kWidth; ++lane) {
    const U32 offset = (static_cast<U32>(indices[lane]) - least) * scale;
    placement.offsets[lane] = static_cast<S32>(offset);
    bits |= offset;
  }
  const U64 lowest = static_cast<U64>(reach.base) + S64{least} * scale,
            span = (S64{greatest} - least) * scale + reach.bytes;
  if (!holds(window, lowest, span) || ((lowest | bits) & (alignment - 1)) != 0) return false;
  if (reach.is_local) {
    for (unsigned lane = 0; lane < kWidth; ++lane) {
      const U32 address = static_cast<U32>(lowest) + placement.offsets[lane];
      placement.offsets[lane] = static_cast<S32>((address / 4 * kWidth + lane) * 4 + address % 4);
    }
    placement.base = reinterpret_cast<std::byte*>(frame.local);
    placement.step = -1;
    return true;
  }
  placement.base = on_host(frame, window, lowest);
  placement.step = bits == 0 ? 0 : -1;
  return true;
}

template <unsigned kWidth>
bool place_indices(Frame& frame, const Window& window, const Reach& reach, LaneMask mask, Placement& placement) {
  if (mask == 0) return place_nothing(placement);
  auto* const indices = reinterpret_cast<U32*>(frame.lanes.data());
  const auto first = static_cast<S32>(indices[0]);
  const U32 step = reach.alignment >> std::min(std::countr_zero(reach.scale), 31);
  if (step * reach.scale == reach.alignment && !reach.is_local && first < INT32_MAX / 2 &&
      is_contiguous<kWidth>(indices, step) &&
      place_contiguous<kWidth>(frame, window, reach, static_cast<U64>(reach.base) + S64{first} * reach.scale,
                               placement))
    return true;
  level<kWidth>(indices, mask);
  return place<kWidth>(frame, window, reach, reinterpret_cast<const S32*>(indices), placement);
}

template <unsigned kWidth>
bool place_addresses(Frame& frame, const Window& window, const Reach& reach, LaneMask mask, Placement& placement) {
  if (mask == 0) return place_nothing(placement);
  if (!reach.is_local && is_contiguous<kWidth, U64>(frame.lanes.data(), reach.alignment) &&
      place_contiguous<kWidth>(frame, window, reach, frame.lanes[0] + reach.base, placement))
    return true;
  level<kWidth>(frame.lanes.data(), mask);
  const U64 first = frame.lanes[0];
  alignas(64) std::array<S32, kWidth> distances;
  U64 overflow = 0;
  for (unsigned lane = 0; lane < kWidth; ++lane) {
    distances[lane] = static_cast<S32>(frame.lanes[lane] - first);
    overflow |= frame.lanes[lane] - first + (1ULL << 31);
  }
  Reach from_first = reach;
  from_first.base = static_cast<S64>(first + reach.base);
  return overflow >> 32 == 0 && place<kWidth>(frame, window, from_first, distances.data(), placement);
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
HWY_INLINE void gather_elements(Frame& frame, const std::byte* base, const S32* offsets, S64 step, unsigned count) {
  using Lane = std::conditional_t<sizeof(Element) == 8, U64, U32>;
  auto* __restrict out = reinterpret_cast<Lane*>(frame.lanes.data());
  if constexpr (sizeof(Element) == 4) {
    if (count == 4 && step != 0) return gather_quads<kWidth>(out, base, offsets);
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
}

template <unsigned kWidth>
void gather(Frame& frame, const std::byte* base, const S32* offsets, S64 step, unsigned element_bytes, unsigned count) {
  if (element_bytes == 4) return gather_elements<kWidth, U32>(frame, base, offsets, step, count);
  if (element_bytes == 8) return gather_elements<kWidth, U64>(frame, base, offsets, step, count);
  element_bytes == 2 ? gather_elements<kWidth, std::uint16_t>(frame, base, offsets, step, count)
                     : gather_elements<kWidth, std::uint8_t>(frame, base, offsets, step, count);
}

template <unsigned kWidth, class Element>
HWY_INLINE void scatter_elements(const Frame& frame, std::byte* base, const S32* offsets, unsigned count,
                                 LaneMask mask) {
  using Lane = std::conditional_t<sizeof(Element) == 8, U64, U32>;
  const auto* values = reinterpret_cast<const Lane*>(frame.lanes.data());
  for (unsigned element = 0; element < count; ++element, base += sizeof(Element), values += kWidth) {
    if (mask == low_bits(kWidth)) {
#pragma GCC unroll 8
      for (unsigned lane = 0; lane < kWidth; ++lane) std::memcpy(base + offsets[lane], values + lane, sizeof(Element));
    } else {
      for (const unsigned lane : SetBits(mask)) std::memcpy(base + offsets[lane], values + lane, sizeof(Element));
    }
  }
}

template <unsigned kWidth>
void scatter(Frame& frame, std::byte* base, const S32* offsets, S64 step, unsigned element_bytes, unsigned count,
             LaneMask mask, Allocation* unwritten) {
  if (mask == 0) return;
  if (step == 0) mask = std::bit_floor(mask);  // The last lane's value stays.
  const std::size_t bytes = std::size_t{element_bytes} * count, first = std::countr_zero(mask),
                    active = std::popcount(mask);
  const bool is_one_run = step == static_cast<S64>(bytes) && mask >> first == low_bits(active);
  if (unwritten != nullptr) {
    is_one_run ? unwritten->defined.mark(base + first * bytes - unwritten->data, active * bytes)
               : mark_written(*unwritten, base, offsets, bytes, mask);
  }
  if (is_one_run && count == 1 && element_bytes >= 4) {
    std::memcpy(base + first * bytes, reinterpret_cast<const std::byte*>(frame.lanes.data()) + first * bytes,
                active * bytes);
  } else if (element_bytes >= 4) {
    element_bytes == 4 ? scatter_elements<kWidth, U32>(frame, base, offsets, count, mask)
                       : scatter_elements<kWidth, U64>(frame, base, offsets, count, mask);
  } else {
    element_bytes == 2 ? scatter_elements<kWidth, std::uint16_t>(frame, base, offsets, count, mask)
                       : scatter_elements<kWidth, std::uint8_t>(frame, base, offsets, count, mask);
  }
}

template <unsigned kWidth>
void add_for_width(Services& services) {
  services.place_indices = place_indices<kWidth>;
  services.place_addresses = place_addresses<kWidth>;
  services.gather = gather<kWidth>;
  services.scatter = scatter<kWidth>;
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
    if (bytes == 4) {
      words[offset / 4] = DefinedBytes::kWholeWord;
    } else {
      allocation.defined.mark(offset, bytes);
    }
  }
}

}  // namespace stridescope::engine::native
#endif
