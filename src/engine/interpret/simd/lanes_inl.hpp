// Moves a warp's lanes with Highway's vectors. It is included once for each instruction set, after highway.h.
#if defined(STRIDESCOPE_ENGINE_SIMD_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDESCOPE_ENGINE_SIMD_LANES_INL
#undef STRIDESCOPE_ENGINE_SIMD_LANES_INL
#else
#define STRIDESCOPE_ENGINE_SIMD_LANES_INL
#endif

#include <hwy/highway.h>

#include <cstring>

#include "engine/interpret/simd/primitives.hpp"
#include "support/bits.hpp"

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Shape = Pattern::Shape;

template <class T>
using Tag = hn::CappedTag<T, 16>;

template <class D>
HWY_INLINE auto mask_from(D d, LaneMask lanes) {
  return hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&lanes));
}

template <class T>
HWY_INLINE const auto* offsets_of(const Pattern& pattern) {
  if constexpr (sizeof(T) == 8) {
    return pattern.offsets.data();
  } else {
    return pattern.narrow.data();
  }
}

// Calls step(first lane) for each vector of a warp. The inner loop has a fixed length, so it unrolls.
template <class D, class Step>
HWY_INLINE void each_vector(D d, unsigned width, Step step) {
  unsigned group = 0;
  do {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 32; i += hn::Lanes(d)) step(group + i);
    group += 32;
  } while (group < width);
}

template <class T>
HWY_INLINE bool matches(const Pattern& pattern, const T* addresses, T first, unsigned width) {
  if (sizeof(T) == 4 && !pattern.fits_narrow) return false;
  const Tag<T> d;
  const auto* const offsets = reinterpret_cast<const T*>(offsets_of<T>(pattern));
  const auto base = hn::Set(d, first);
  auto differences = hn::Zero(d);
  const auto difference = [&](std::size_t i) HWY_ATTR {
    return hn::Xor(hn::Sub(hn::Load(d, addresses + i), base), hn::Load(d, offsets + i));
  };
  if (pattern.full) {
    each_vector(d, width, [&](std::size_t i) HWY_ATTR { differences = hn::Or(differences, difference(i)); });
  } else {
    each_vector(d, width, [&](std::size_t i) HWY_ATTR {
      differences = hn::Or(differences, hn::IfThenElseZero(mask_from(d, pattern.lanes >> i), difference(i)));
    });
  }
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

template <class T>
HWY_INLINE void fill(T* out, T value, unsigned width) {
  const Tag<T> d;
  each_vector(d, width, [&](std::size_t i) HWY_ATTR { hn::Store(hn::Set(d, value), d, out + i); });
}

template <class T>
HWY_INLINE T element_at(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
HWY_INLINE void load_contiguous(T* const* registers, unsigned count, const T* from, unsigned width) {
  const Tag<T> d;
  T* const first = registers[0];
  if (count == 1)
    return each_vector(d, width, [&](std::size_t i) HWY_ATTR { hn::Store(hn::LoadU(d, from + i), d, first + i); });
  for (std::size_t i = 0; i < width; i += hn::Lanes(d)) {
    hn::Vec<Tag<T>> x, y, z, w;
    if (count == 2) {
      hn::LoadInterleaved2(d, from + 2 * i, x, y);
    } else {
      hn::LoadInterleaved4(d, from + 4 * i, x, y, z, w);
      hn::Store(z, d, registers[2] + i);
      hn::Store(w, d, registers[3] + i);
    }
    hn::Store(x, d, first + i);
    hn::Store(y, d, registers[1] + i);
  }
}

// Moves `count` neighbouring elements for each lane. Inactive lanes may get any value.
template <class T>
HWY_INLINE void load(T* const* registers, unsigned count, const std::byte* base, const Pattern& pattern,
                     unsigned width) {
  if (count <= 4 && pattern.contiguous(count * sizeof(T))) {
    return load_contiguous(registers, count, reinterpret_cast<const T*>(base), width);
  }
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> offset_tag;
  const auto* const offsets = offsets_of<T>(pattern);
  for (unsigned element = 0; element < count; ++element, base += sizeof(T)) {
    T* const out = registers[element];
    if (pattern.shape == Shape::uniform) {
      fill(out, element_at<T>(base), width);
    } else if (pattern.fits_narrow) {
      each_vector(d, width, [&](std::size_t i) HWY_ATTR {
        hn::Store(hn::GatherOffset(d, reinterpret_cast<const T*>(base), hn::Load(offset_tag, offsets + i)), d, out + i);
      });
    } else {
      for (unsigned lane = 0; lane < width; ++lane) out[lane] = element_at<T>(base + pattern.offsets[lane]);
    }
  }
}

template <class T>
HWY_INLINE void store_contiguous(const T* const* registers, unsigned count, T* to, unsigned width) {
  const Tag<T> d;
  for (std::size_t i = 0; i < width; i += hn::Lanes(d)) {
    const auto element = [&](unsigned index) HWY_ATTR { return hn::Load(d, registers[index] + i); };
    if (count == 1) hn::StoreU(element(0), d, to + i);
    if (count == 2) hn::StoreInterleaved2(element(0), element(1), d, to + 2 * i);
    if (count == 4) hn::StoreInterleaved4(element(0), element(1), element(2), element(3), d, to + 4 * i);
  }
}

template <class T>
HWY_INLINE void store(const T* const* registers, unsigned count, std::byte* base, const Pattern& pattern,
                      unsigned width) {
  if (count > 4 || !pattern.contiguous(count * sizeof(T))) {
    for (unsigned element = 0; element < count; ++element, base += sizeof(T)) {
      const T* const values = registers[element];
      for (const unsigned lane : SetBits(pattern.lanes))
        std::memcpy(base + pattern.offsets[lane], values + lane, sizeof(T));
    }
    return;
  }
  store_contiguous(registers, count, reinterpret_cast<T*>(base), width);
}

template <class T>
HWY_INLINE void select(T* out, LaneMask mask, const T* set, const T* clear, unsigned width) {
  const Tag<T> d;
  each_vector(d, width, [&](std::size_t i) HWY_ATTR {
    hn::Store(hn::IfThenElse(mask_from(d, mask >> i), hn::Load(d, set + i), hn::Load(d, clear + i)), d, out + i);
  });
}

}  // namespace stridescope::engine::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
