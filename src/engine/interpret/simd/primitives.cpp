#include "engine/interpret/simd/primitives.hpp"

#include <algorithm>
#include <bit>

#include "memory/gpu/lane_groups.hpp"
#include "support/bits.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/interpret/simd/primitives.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "engine/interpret/simd/lanes_inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::simd::HWY_NAMESPACE {
namespace {

// The range, alignment and hash of the offsets. These loops vectorise.
template <class Offset>
HWY_INLINE void summarise(Pattern& pattern, const Offset* offsets, unsigned width) {
  Offset lowest = 0, highest = 0, bits = 0;
  std::uint32_t hash = 0;
  for (unsigned lane = 0; lane < width; ++lane) {
    lowest = std::min(lowest, offsets[lane]);
    highest = std::max(highest, offsets[lane]);
    bits |= offsets[lane];
    hash += static_cast<std::uint32_t>(offsets[lane]) * (lane * lane * 2 + 1);
  }
  pattern.lowest = lowest;
  pattern.highest = highest;
  pattern.span = std::min<std::uint64_t>(static_cast<std::uint64_t>(pattern.highest) - pattern.lowest, 1ULL << 62);
  pattern.offset_bits = static_cast<std::uint64_t>(bits);
  pattern.hash = ((pattern.lanes * 0x9E3779B97F4A7C15ULL >> 32) + hash) * 0x9E3779B97F4A7C15ULL;
}

void classify(Pattern& pattern) {
  pattern.stride = 0;
  pattern.shape = Shape::uniform;
  if (pattern.offset_bits == 0) return;
  const int first = std::countr_zero(pattern.lanes), second = std::countr_zero(pattern.lanes & (pattern.lanes - 1));
  const std::int64_t stride =
      second == first + 1 ? pattern.offsets[second] : pattern.offsets[second] / (second - first);
  bool strided = true, ascending = pattern.lowest == 0;
  std::int64_t previous = 0;
  for (const unsigned lane : SetBits(pattern.lanes)) {
    const std::int64_t offset = pattern.offsets[lane];
    strided &= static_cast<std::uint64_t>(offset) == static_cast<std::uint64_t>(stride) * (lane - first);
    ascending &= offset >= previous;
    previous = offset;
    if (!strided && !ascending) break;
  }
  pattern.stride = strided ? stride : 0;
  pattern.shape = strided ? Shape::strided : ascending ? Shape::ascending : Shape::scattered;
}

template <class T>
void describe(Pattern& pattern, const T* addresses, LaneMask lanes, unsigned width) {
  const Tag<T> d;
  auto* const offsets = const_cast<T*>(reinterpret_cast<const T*>(offsets_of<T>(pattern)));
  const auto base = hn::Set(d, addresses[std::countr_zero(lanes)]);
  each_vector(d, width, [&](std::size_t i) HWY_ATTR {
    hn::Store(hn::IfThenElseZero(mask_from(d, lanes >> i), hn::Sub(hn::Load(d, addresses + i), base)), d, offsets + i);
  });
  std::uint64_t overflow = 0;
  for (unsigned lane = 0; lane < width; ++lane) {
    if constexpr (sizeof(T) == 4) {
      pattern.offsets[lane] = pattern.narrow[lane];
    } else {
      pattern.narrow[lane] = static_cast<std::int32_t>(offsets[lane]);
      overflow |= offsets[lane] + (1ULL << 31);
    }
  }
  pattern.lanes = lanes;
  pattern.full = lanes == low_bits(width);
  pattern.fits_narrow = overflow >> 32 == 0;
  pattern.fits_narrow ? summarise(pattern, pattern.narrow.data(), width)
                      : summarise(pattern, pattern.offsets.data(), width);
  classify(pattern);
}

Shuffled shuffle(Shuffle mode, std::uint32_t* out, const std::uint32_t* values, const std::uint32_t* deltas,
                 const std::uint32_t* controls) {
  const Tag<std::int32_t> d;
  const auto load = [&](const void* from) HWY_ATTR { return hn::LoadU(d, static_cast<const std::int32_t*>(from)); };
  const auto low_five = [&](auto bits) HWY_ATTR { return hn::And(bits, hn::Set(d, 31)); };
  Shuffled result;
  result.inside = 0;
  alignas(64) std::array<std::int32_t, 32> moved;
  each_vector(d, 32, [&](std::size_t i) HWY_ATTR {
    const auto lane = load(&memory::kLaneNumbers[i]), delta = low_five(load(deltas + i)), control = load(controls + i);
    const auto segment = low_five(hn::ShiftRight<8>(control)), start = hn::And(lane, segment);
    const auto limit = hn::Or(start, hn::AndNot(segment, low_five(control)));
    const auto source = mode == Shuffle::up          ? hn::Sub(lane, delta)
                        : mode == Shuffle::down      ? hn::Add(lane, delta)
                        : mode == Shuffle::butterfly ? hn::Xor(lane, delta)
                                                     : hn::Or(start, hn::AndNot(segment, delta));
    const auto inside = hn::Not(mode == Shuffle::up ? hn::Lt(source, limit) : hn::Gt(source, limit));
    const auto chosen = hn::IfThenElse(inside, source, lane);
    hn::Store(chosen, d, &result.sources[i]);
    hn::Store(hn::GatherIndex(d, reinterpret_cast<const std::int32_t*>(values), chosen), d, &moved[i]);
    std::uint64_t bits = 0;
    hn::StoreMaskBits(d, inside, reinterpret_cast<std::uint8_t*>(&bits));
    result.inside |= bits << i;
  });
  std::memcpy(out, moved.data(), sizeof moved);
  return result;
}

template <class T>
constexpr LanePrimitives<T> kPrimitives{matches<T>, describe<T>, fill<T>, select<T>};

}  // namespace

void get_primitives(Primitives& out) { out = {kPrimitives<std::uint32_t>, kPrimitives<std::uint64_t>, shuffle}; }

}  // namespace stridescope::engine::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::engine::simd {

HWY_EXPORT(get_primitives);

Primitives primitives() {
  Primitives chosen{};
  HWY_DYNAMIC_DISPATCH(get_primitives)(chosen);
  return chosen;
}

}  // namespace stridescope::engine::simd
#endif
