// A vector holds eight columns of one row. Products of narrow factors are exact in single precision, and so is scaling
// them by a power of two, so converting them to integers cuts them off as the card does.
#include "engine/interpret/simd/tile_product.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/semantics/narrow_float.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/interpret/simd/tile_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::simd::HWY_NAMESPACE {
namespace {

using Floats [[gnu::vector_size(32)]] = float;
using Words [[gnu::vector_size(32)]] = S32;
using Shorts [[gnu::vector_size(32)]] = std::int16_t;
using Kind = ptx::Type::Kind;

constexpr std::size_t kColumns = 8, kDeepest = 64, kLanes = 32, kLargestFragment = 1024;
constexpr unsigned kMostRows = 32;  // Of a strip.
// Exponents that keep a zero out of the largest product, and put an infinity or a NaN beyond any.
constexpr S32 kOfZero = -1000, kOfNonFinite = 4000;
// With the largest exponent in this range, no product overflows, and one that underflows is cut off anyway.
constexpr S32 kLeastRegular = -100, kGreatestRegular = 120;

template <class Vector>
HWY_INLINE Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}
template <class Vector>
HWY_INLINE void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}
template <class Vector>
HWY_INLINE Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}
HWY_INLINE Floats power_of_two(Words exponent) { return reinterpret_cast<Floats>((exponent + 127) << 23); }

HWY_INLINE Words exponents(const float* values, S32 least) {
  const Words magnitude = load<Words>(values) & 0x7FFFFFFF;
  const Words usual = larger((magnitude >> 23) - 127, Words{} + least);
  return magnitude == 0 ? kOfZero : magnitude >= 0x7F800000 ? kOfNonFinite : usual;
}

HWY_INLINE bool any(Words answers) {
  const auto parts = load<std::array<U64, 4>>(&answers);
  return (parts[0] | parts[1] | parts[2] | parts[3]) != 0;
}

// The sum may pass 32 bits, so it comes in two parts. It is cut off to 24 digits, or with `to_odd` rounded to odd.
HWY_INLINE Floats truncate(Words high, Words low, bool to_odd) {
  const Floats upper = __builtin_convertvector(high, Floats) * 4096, lower = __builtin_convertvector(low, Floats);
  const Floats nearest = upper + lower, error = lower - (nearest - upper);
  const Words cut = reinterpret_cast<Words>(nearest) + (error * nearest < 0);
  return reinterpret_cast<Floats>(to_odd ? cut | ((error != 0) & 1) : cut);
}

struct AlignedSums {
  Words high, low;
};

HWY_INLINE AlignedSums sum_columns(TileSize size, const float* row, const float* b, const float* d, Floats scale) {
  AlignedSums sums{};
  Words part = __builtin_convertvector(load<Floats>(d) * scale, Words);
  for (std::size_t first = 0; first < size.k; first += 8) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i, b += size.n)
      part += __builtin_convertvector(load<Floats>(b) * row[first + i] * scale, Words);
    sums = {sums.high + (part >> 12), sums.low + (part & 4095)};
    part = Words{};
  }
  return sums;
}

HWY_INLINE void round_to_halves(float* values) {
  for (std::size_t i = 0; i < kColumns; ++i) values[i] = narrow::from_half(narrow::to_half(values[i]));
}

// Exponents go two to a word, for neighbouring values of k.
HWY_INLINE void find_largest(TileSize size, const std::int16_t* of_a, const float* b, const float* d, S32 least_of_b,
                             Words* largest) {
  Shorts of_b[kDeepest / 2];
  for (std::size_t i = 0; i < size.k; i += 2) {
    of_b[i / 2] = reinterpret_cast<Shorts>((exponents(b + i * size.n, least_of_b) & 0xFFFF) |
                                           exponents(b + (i + 1) * size.n, least_of_b) << 16);
  }
  for (std::size_t row = 0; row < size.m; ++row, of_a += size.k, d += size.n) {
    Shorts pairs = Shorts{} + kOfZero;
    for (std::size_t first = 0; first < size.k; first += 8) {
#pragma GCC unroll 4
      for (std::size_t i = first; i < first + 8; i += 2)
        pairs = larger(pairs, of_b[i / 2] + reinterpret_cast<Shorts>(Words{} + load<S32>(of_a + i)));
    }
    const auto both = reinterpret_cast<Words>(pairs);
    const Words found = larger(larger(both >> 16, both << 16 >> 16), exponents(d, -126));
    largest[row] = found < kOfZero / 2 ? 0 : found;
  }
}

// Each step goes over all rows, since a row's steps are one long chain that the host could not overlap with the next.
HWY_INLINE void add_strip(TileSize size, const float* a, const std::int16_t* of_a, const float* b, float* d,
                          const tensor::Accumulation& accumulation) {
  Words largest[kMostRows];
  find_largest(size, of_a, b, d, accumulation.least_exponent_of_b, largest);
  AlignedSums sums[kMostRows];
  for (std::size_t row = 0; row < size.m; ++row)
    sums[row] = sum_columns(size, a + row * size.k, b, d + row * size.n,
                            power_of_two(accumulation.aligned_bits - largest[row]));
  for (std::size_t row = 0; row < size.m; ++row, a += size.k, d += size.n) {
    if (any((largest[row] < kLeastRegular) | (largest[row] > kGreatestRegular))) [[unlikely]] {
      for (std::size_t i = 0; i < kColumns; ++i)
        d[i] = tensor::aligned_sum({a, size.k}, b + i, size.n, d[i], accumulation);
      continue;
    }
    store(d, truncate(sums[row].high, sums[row].low, accumulation.to_half) *
                 power_of_two(largest[row] - accumulation.aligned_bits));
    if (accumulation.to_half) round_to_halves(d);
  }
}

}  // namespace

void add_floats(TileSize size, const float* a, const float* b, float* d, const tensor::Accumulation& accumulation) {
  using EightShorts [[gnu::vector_size(16)]] = std::int16_t;
  std::array<std::int16_t, kMostRows * kDeepest> of_a;
  for (unsigned first = 0; first < size.m;
       first += kMostRows, a += std::size_t{kMostRows} * size.k, d += std::size_t{kMostRows} * size.n) {
    const TileSize rows{std::min(kMostRows, size.m - first), size.n, size.k};
    for (std::size_t i = 0; i < std::size_t{rows.m} * size.k; i += kColumns)
      store(&of_a[i], __builtin_convertvector(exponents(a + i, accumulation.least_exponent_of_a), EightShorts));
    for (std::size_t column = 0; column < size.n; column += kColumns) {
      // With the usual depth known, a strip of B stays in registers.
      size.k == 16 ? add_strip({rows.m, size.n, 16}, a, of_a.data(), b + column, d + column, accumulation)
                   : add_strip(rows, a, of_a.data(), b + column, d + column, accumulation);
    }
  }
}

// The products' sum stays below 2^24, so it is exact.
void add_integers(TileSize size, const float* a, const float* b, std::int32_t* d, bool saturate) {
  using Unsigned [[gnu::vector_size(32)]] = U32;
  for (std::size_t row = 0; row < size.m; ++row, a += size.k) {
    for (std::size_t column = 0; column < size.n; column += kColumns, d += kColumns) {
      Floats even{}, odd{};
      for (std::size_t i = 0; i < size.k; i += 2) {
        even += load<Floats>(b + i * size.n + column) * a[i];
        odd += load<Floats>(b + (i + 1) * size.n + column) * a[i + 1];
      }
      const Words before = load<Words>(d), added = __builtin_convertvector(even + odd, Words);
      const auto sum = reinterpret_cast<Words>(reinterpret_cast<Unsigned>(before) + reinterpret_cast<Unsigned>(added));
      const Words overflowed = ((sum ^ before) & (sum ^ added)) < 0;
      store(d, saturate ? (overflowed != 0 ? (before >> 31) ^ INT32_MAX : sum) : sum);
    }
  }
}

namespace {

// One element of a register in each lane: 8 rows, or for B columns, of 4.
using Patch = std::array<float, kLanes>;

template <class Convert>
HWY_INLINE Patch convert_lanes(const void* lanes, Convert convert) {
  Patch patch;
  for (std::size_t lane = 0; lane < kLanes; ++lane) patch[lane] = convert(static_cast<const U32*>(lanes)[lane]);
  return patch;
}

HWY_INLINE Patch from_halves(const void* lanes, unsigned shift) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  Patch patch;
  for (std::size_t lane = 0; lane < kLanes; lane += 16) {
    const auto half = [&](std::size_t at) HWY_ATTR {
      return reinterpret_cast<__m256i>(load<Words>(static_cast<const U32*>(lanes) + at) >> shift & 0xFFFF);
    };
    const __m256i packed = _mm256_permute4x64_epi64(_mm256_packus_epi32(half(lane), half(lane + 8)), 0xD8);
    store(&patch[lane], _mm256_cvtph_ps(_mm256_castsi256_si128(packed)));
    store(&patch[lane + 8], _mm256_cvtph_ps(_mm256_extracti128_si256(packed, 1)));
  }
  return patch;
#else
  return convert_lanes(lanes, [=](U32 word) { return narrow::from_half(word >> shift); });
#endif
}

HWY_INLINE Patch decode(const void* lanes, ptx::Type type, unsigned element) {
  const unsigned bits = type.bits(), shift = element * bits, above = 32 - bits - shift;
  if (type == ptx::kF16) return from_halves(lanes, shift);
  if (bits >= 16) {
    const U32 kept = type.kind == Kind::tf32 ? ~0x1FFFU : ~0U << (32 - bits);
    return convert_lanes(lanes, [=](U32 word) HWY_ATTR { return floating::from_bits(word << above & kept); });
  }
  const S32 kept = type.is_signed() ? -1 : (1 << bits) - 1;
  return convert_lanes(lanes, [=](U32 word) HWY_ATTR {
    return static_cast<float>(static_cast<S32>(word << above) >> (32 - bits) & kept);
  });
}

HWY_INLINE void put_rows(const Patch& patch, float* to, std::size_t pitch) {
#pragma GCC unroll 8
  for (std::size_t row = 0; row < 8; ++row) std::memcpy(to + row * pitch, &patch[4 * row], 4 * sizeof(float));
}

// The even columns come first, as they do in an accumulator.
HWY_INLINE void put_columns(const Patch& patch, float* to, std::size_t pitch) {
  const auto p = load<Floats>(patch.data()), q = load<Floats>(&patch[8]), r = load<Floats>(&patch[16]),
             s = load<Floats>(&patch[24]);
  const Floats first = __builtin_shufflevector(p, q, 0, 8, 1, 9, 4, 12, 5, 13),
               second = __builtin_shufflevector(r, s, 0, 8, 1, 9, 4, 12, 5, 13);
  const Floats third = __builtin_shufflevector(p, q, 2, 10, 3, 11, 6, 14, 7, 15),
               fourth = __builtin_shufflevector(r, s, 2, 10, 3, 11, 6, 14, 7, 15);
  store(to, __builtin_shufflevector(first, second, 0, 1, 8, 9, 4, 5, 12, 13));
  store(to + pitch, __builtin_shufflevector(first, second, 2, 3, 10, 11, 6, 7, 14, 15));
  store(to + 2 * pitch, __builtin_shufflevector(third, fourth, 0, 1, 8, 9, 4, 5, 12, 13));
  store(to + 3 * pitch, __builtin_shufflevector(third, fourth, 2, 3, 10, 11, 6, 7, 14, 15));
}

// Calls visit(element, where its patch begins) for an accumulator.
template <class Visit>
HWY_INLINE void each_patch(TileSize size, float* sums, Visit visit) {
  unsigned element = 0;
  for (std::size_t column = 0; column < size.n; column += 8) {
    for (std::size_t row = 0; row < size.m; row += 8) {
      for (const std::size_t half : {0, 4}) visit(element++, sums + row * size.n + column + half);
    }
  }
}

void write_sums(TileSize size, float* sums, ptx::Type type, void* const* registers) {
  each_patch(size, sums, [&](unsigned element, const float* from) HWY_ATTR {
    Patch patch;
#pragma GCC unroll 8
    for (std::size_t row = 0; row < 8; ++row) std::memcpy(&patch[4 * row], from + row * size.n, 4 * sizeof(float));
    if (type != ptx::kF16) return store(registers[element], patch);
    auto* const lanes = static_cast<U32*>(registers[element / 2]);
    const U32 shift = element % 2 * 16, kept = (1U << shift) - 1;
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = (lanes[lane] & kept) | narrow::to_half(patch[lane]) << shift;
  });
}

// Double precision is summed in order, and rounded at each step.
void multiply_doubles(tensor::Shape shape, const void* const* a, const void* const* b, const void* const* c,
                      void* const* d) {
  const unsigned row_tiles = shape.m / 8, depth_tiles = shape.k / 4;
  std::array<double, kLargestFragment> sums;
  for (unsigned element = 0; element < shape.m * shape.n / kLanes; ++element) {
    double* const sum = &sums[element * kLanes];
    std::memcpy(sum, c[element], kLanes * sizeof(double));
    for (unsigned i = 0; i < shape.k; ++i) {
      const double* const left = static_cast<const double*>(a[i / 4 * row_tiles + element / 2 % row_tiles]) + i % 4;
      const double* const right =
          static_cast<const double*>(b[element / 2 / row_tiles * depth_tiles + i / 4]) + element % 2 * 4 + i % 4;
      const std::array columns{right[0], right[8], right[16], right[24]};
      for (std::size_t row = 0; row < 8; ++row) {
        for (std::size_t j = 0; j < 4; ++j) sum[4 * row + j] = std::fma(left[4 * row], columns[j], sum[4 * row + j]);
      }
    }
  }
  for (unsigned element = 0; element < shape.m * shape.n / kLanes; ++element)
    std::memcpy(d[element], &sums[element * kLanes], kLanes * sizeof(double));
}

}  // namespace

// A sum does not depend on the order of its terms, so k and the columns stay in the order that is cheapest to unpack.
void multiply_registers(const FragmentProduct& product, const void* const* a, const void* const* b,
                        const void* const* c, void* const* d) {
  const tensor::Shape shape = product.shape;
  if (product.a == ptx::kF64) return multiply_doubles(shape, a, b, c, d);
  const TileSize size{shape.m, shape.n, std::max<unsigned>(shape.k, 8)};
  alignas(64) std::array<float, kLargestFragment> left, right, sums;
  if (size.k != shape.k) {
    std::fill_n(left.begin(), size.m * size.k, 0);
    std::fill_n(right.begin(), size.k * size.n, 0);
  }
  const std::size_t packed = tensor::elements_per_register(product.a);
  for (std::size_t depth = 0; depth < shape.k; depth += 4 * packed) {
    for (std::size_t row = 0; row < size.m; row += 8, ++a) {
      for (std::size_t i = 0; i < packed; ++i)
        put_rows(decode(*a, product.a, i), &left[row * size.k + depth + 4 * i], size.k);
    }
  }
  for (std::size_t column = 0; column < size.n; column += 8) {
    for (std::size_t depth = 0; depth < shape.k; depth += 4 * packed, ++b) {
      for (std::size_t i = 0; i < packed; ++i)
        put_columns(decode(*b, product.b, i), &right[(depth + 4 * i) * size.n + column], size.n);
    }
  }
  each_patch(size, sums.data(), [&](unsigned element, float* to) HWY_ATTR {
    put_rows(product.c == ptx::kF16 ? from_halves(c[element / 2], element % 2 * 16) : load<Patch>(c[element]), to,
             size.n);
  });
  if (product.a.is_integer()) {
    add_integers(size, left.data(), right.data(), reinterpret_cast<S32*>(sums.data()), product.saturate);
  } else {
    const int least = product.a == ptx::kF16 ? -14 : -126;
    add_floats(size, left.data(), right.data(), sums.data(),
               {.least_exponent_of_a = least, .least_exponent_of_b = least, .to_half = product.d == ptx::kF16});
  }
  write_sums(size, sums.data(), product.d, d);
}

}  // namespace stridescope::engine::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::engine::simd {

HWY_EXPORT(add_floats);
HWY_EXPORT(add_integers);
HWY_EXPORT(multiply_registers);

void add_product(TileSize size, const float* a, const float* b, float* d, const tensor::Accumulation& accumulation) {
  HWY_DYNAMIC_DISPATCH(add_floats)(size, a, b, d, accumulation);
}

void add_integer_product(TileSize size, const float* a, const float* b, std::int32_t* d, bool saturate) {
  HWY_DYNAMIC_DISPATCH(add_integers)(size, a, b, d, saturate);
}

void multiply_fragments(const FragmentProduct& product, const void* const* a, const void* const* b,
                        const void* const* c, void* const* d) {
  HWY_DYNAMIC_DISPATCH(multiply_registers)(product, a, b, c, d);
}

}  // namespace stridescope::engine::simd
#endif
