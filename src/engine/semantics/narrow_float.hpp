// Floating-point formats narrower than single precision. Their arithmetic is done in single precision, which has
// more than twice their digits, so rounding twice gives the same result as rounding once.
#pragma once

#include "engine/semantics/floating.hpp"

namespace stridescope::engine::narrow {

struct Format {
  int exponent_bits, fraction_bits;
  bool has_infinity = true;
};
inline constexpr Format kHalf{5, 10}, kBfloat{8, 7}, kTf32{8, 10}, kE5m2{5, 2}, kE4m3{4, 3, false};

enum class Rounding : U32 { nearest_even, to_zero, down, up, nearest_away };

// The general forms, for any format and rounding. With `finite`, an overflow gives the largest finite number.
U32 encode(double value, Format format, Rounding rounding, bool finite);
float decode(U32 bits, Format format);

// The common cases, without branches.
inline float from_half(U32 bits) {
  const U32 magnitude = bits & 0x7FFF;
  const float normal = floating::from_bits((magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000));
  const float value = magnitude < 0x400 ? static_cast<float>(static_cast<S32>(magnitude)) * 0x1p-24F : normal;
  return floating::canonical(floating::from_bits(floating::bits_of(value) | (bits & 0x8000) << 16));
}

inline U32 to_half(float value) {
  const U32 magnitude = floating::bits_of(value) & 0x7FFFFFFF;
  // Adding a half leaves a subnormal's digits, rounded, in the lowest bits.
  const U32 subnormal = floating::bits_of(floating::from_bits(magnitude) + 0.5F) - 0x3F000000;
  const U32 normal = integer::minimum((magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13, 0x7C00U);
  const U32 result = (magnitude < 0x38800000 ? subnormal : normal) | (floating::bits_of(value) >> 16 & 0x8000);
  return magnitude > 0x7F800000 ? 0x7FFF : result;
}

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
