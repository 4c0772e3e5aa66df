// Floating-point formats narrower than single precision. Their arithmetic is done in single precision, which has
// more than twice their digits, so rounding twice gives the same result as rounding once.
#pragma once

#include "engine/semantics/floating.hpp"

namespace stridescope::engine::narrow {

struct Format {
  int exponent_bits, fraction_bits;
  bool has_infinity = true;

  constexpr int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  constexpr U32 sign_bit() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr U32 largest_finite() const { return sign_bit() - 1 - (has_infinity ? 1U << fraction_bits : 1); }
};
inline constexpr Format kHalf{5, 10}, kBfloat{8, 7}, kTf32{8, 10}, kE5m2{5, 2}, kE4m3{4, 3, false};

enum class Rounding : U32 { nearest_even, to_zero, down, up, nearest_away };

// The general forms, for any format and rounding. With `finite`, an overflow gives the largest finite number.
U32 encode(double value, Format format, Rounding rounding, bool finite);
float decode(U32 bits, Format format);

// The common cases, without branches.
template <Format kFormat>
float widen(U32 bits) {
  constexpr U32 kBiases = (126 + kFormat.least_exponent()) << 23, kSign = kFormat.sign_bit();
  constexpr auto kUnit = std::bit_cast<float>((127 + kFormat.least_exponent() - kFormat.fraction_bits) << 23);
  const U32 magnitude = bits & (kSign - 1), shifted = magnitude << (23 - kFormat.fraction_bits);
  const float normal =
      floating::from_bits(magnitude > kFormat.largest_finite() ? shifted | 0x7F800000 : shifted + kBiases);
  const float value =
      magnitude >> kFormat.fraction_bits == 0 ? static_cast<float>(static_cast<S32>(magnitude)) * kUnit : normal;
  return floating::canonical(floating::from_bits(floating::bits_of(value) | (bits & kSign) * (0x80000000 / kSign)));
}

template <Format kFormat, bool kFinite>
U32 round_to_nearest(float value) {
  constexpr U32 kBiases = (126 + kFormat.least_exponent()) << 23, kDropped = 23 - kFormat.fraction_bits;
  // Adding this leaves a subnormal's digits, rounded, in the lowest bits.
  constexpr U32 kShifter = kBiases + ((kDropped + 1) << 23);
  const U32 magnitude = floating::bits_of(value) & 0x7FFFFFFF,
            sign = (floating::bits_of(value) & 0x80000000) / (0x80000000 / kFormat.sign_bit());
  const U32 subnormal = floating::bits_of(floating::from_bits(magnitude) + floating::from_bits(kShifter)) - kShifter;
  const U32 rounded = (magnitude - kBiases + (1U << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1)) >> kDropped;
  const U32 normal = integer::minimum(rounded, kFormat.largest_finite() + (kFinite ? 0 : 1));
  const U32 result = (magnitude < kBiases + (1U << 23) ? subnormal : normal) | sign;
  return magnitude > 0x7F800000 ? kFormat.sign_bit() - 1 : result;
}

inline float from_half(U32 bits) { return widen<kHalf>(bits); }
inline U32 to_half(float value) { return round_to_nearest<kHalf, false>(value); }

inline U32 to_bfloat(float value) {
  const U32 bits = floating::bits_of(value);
  return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline U32 to_tf32_away(U32 bits) { return ((bits & 0x7F800000) != 0x7F800000 ? bits + 0x1000 : bits) & ~0x1FFFU; }

// `error` is what rounding left out.
inline float round_to_odd(float rounded, auto error) {
  const U32 bits = floating::bits_of(rounded), odd = (bits - U32{error * rounded < 0}) | 1;
  return floating::from_bits(floating::differ<decltype(error)>(error, 0) ? odd : bits);
}

// a * b + c for narrow operands, rounded to an odd last bit so that the final rounding still sees what was lost.
inline float multiply_add_to_odd(float a, float b, float c) {
  const auto [rounded, error] = floating::multiply_add_with_error(a, b, c);
  return round_to_odd(rounded, error);
}
// Single precision holds the product of two halves exactly.
inline float multiply_add_halves_to_odd(float a, float b, float c) {
  const auto [sum, error] = floating::add_with_error(a * b, c);
  return round_to_odd(sum, error);
}

}  // namespace stridescope::engine::narrow
