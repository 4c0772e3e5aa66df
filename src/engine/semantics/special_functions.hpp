// The card's special function unit, which flushes subnormal operands and results to zero.
//
// The unit picks a segment by the top bits of a fraction and evaluates a quadratic in the rest, with a squarer that
// drops its low partial products. That structure is documented by the envytools project (nvhw/sfu.c) for the first
// CUDA cards; with coefficients fitted to Hopper, it gives Hopper's results bit for bit.
//
// So that a warp's lanes go through in vectors, each function works out its usual result for any operand, and only
// then chooses.
#pragma once

#include "engine/semantics/floating.hpp"
#include "engine/semantics/special_function_tables.hpp"

namespace stridescope::engine::special {

using floating::bits_of;
using floating::from_bits;

inline constexpr U32 kFraction = (1U << 23) - 1, kSign = floating::kSign<float>;
inline constexpr float kLeastNormal = 0x1p-126F, kInfinity = std::numeric_limits<float>::infinity();
inline constexpr auto kNotANumber = std::bit_cast<float>(0x7FFFFFFF);

inline S32 exponent_of(float a) { return static_cast<S32>(bits_of(a) >> 23 & 0xFF) - 127; }
inline bool is_tiny(float a) { return std::abs(a) < kLeastNormal; }
inline float flip_sign(float a, U32 sign) { return from_bits(bits_of(a) ^ (sign & kSign)); }

// With ?: the compiler would copy the rest of a function into both branches, and then fail to vectorise it.
inline U32 choose_bits(bool first, U32 a, U32 b) { return (a & -U32{first}) | (b & ~-U32{first}); }
inline U64 choose_bits(bool first, U64 a, U64 b) { return (a & -U64{first}) | (b & ~-U64{first}); }
inline float choose(bool first, float a, float b) { return from_bits(choose_bits(first, bits_of(a), bits_of(b))); }

// The squarer keeps the products of bits i and j where i + j >= 18: all among the top 8 bits, and some with the others.
inline U32 truncated_square(U32 offset) {
  const U32 top = offset >> 9;
  U32 square = top * top / 2;
#pragma GCC unroll 8
  for (unsigned bit = 2; bit <= 8; ++bit) square += -(offset >> bit & 1) & top >> (9 - bit);
  return square;
}

// One of the unit's fixed-point numbers, which have at most 42 bits.
struct Fixed {
  static constexpr unsigned kFineBits = SplitSegment::kFineBits;
  S32 coarse, fine;

  S32 shifted_right(unsigned bits) const { return coarse >> (bits - kFineBits); }
  double exact() const { return coarse * double{1 << kFineBits} + fine; }
};

template <unsigned kOffsetBits = 17, std::size_t kSegments>
Fixed interpolate(const Table<kSegments>& table, U32 position) {
  constexpr S32 kFine = (1 << Fixed::kFineBits) - 1;
  const auto offset = static_cast<S32>(position & ((1U << kOffsetBits) - 1));
  const auto square = static_cast<S32>(truncated_square(offset << (17 - kOffsetBits)));
  const SplitSegment segment = table[static_cast<S32>(position >> kOffsetBits)];
  const S32 fine = segment.fine + segment.linear * (offset & kFine) + segment.quadratic * square;
  return {segment.coarse + segment.linear * (offset >> Fixed::kFineBits) + (fine >> Fixed::kFineBits), fine & kFine};
}

// significand * 2^(exponent - 23), for a significand from 2^23 to 2^24. Too small a result is zero.
inline float assemble(S32 significand, S32 exponent) {
  const auto bits = static_cast<S32>(significand + (static_cast<U32>(exponent + 126) << 23));
  return from_bits(bits <= S32{kFraction} ? 0 : bits);
}

// Cuts a number off to 24 digits.
inline float truncate(double value) { return static_cast<float>(std::bit_cast<double>(bits_of(value) >> 29 << 29)); }

inline U32 position_in_two_octaves(float a) { return (bits_of(a) & 0xFFFFFF) ^ 1U << 23; }

inline float reciprocal(float a) {
  const float usual =
      assemble(interpolate<16>(kReciprocal, bits_of(a) & kFraction).shifted_right(15), -exponent_of(a) - 1);
  const float result = flip_sign(is_tiny(a) ? kInfinity : usual, bits_of(a));
  return std::isnan(a) ? kNotANumber : result;
}

// The result of a root or a logarithm, which gives the other two at zero and at infinity.
inline float on_positive(float a, float usual, float at_zero, float at_infinity) {
  const float result = a == kInfinity ? at_infinity : usual, other = is_tiny(a) ? at_zero : kNotANumber;
  return a >= kLeastNormal ? result : other;
}

inline float reciprocal_root(float a) {
  const U32 position = position_in_two_octaves(a);
  const float usual = assemble(interpolate(kReciprocalRoot, position).shifted_right(16), -(exponent_of(a) >> 1) - 1);
  const float exact = from_bits(static_cast<U32>(127 - (exponent_of(a) >> 1)) << 23);
  return on_positive(a, position == 0 ? exact : usual, flip_sign(kInfinity, bits_of(a)), 0);
}

inline float root(float a) {
  const float usual = assemble(interpolate(kRoot, position_in_two_octaves(a)).shifted_right(17), exponent_of(a) >> 1);
  return on_positive(a, usual, flip_sign(0, bits_of(a)), kInfinity);
}

inline float power_of_two(float a) {
  const bool in_range = std::abs(a) < 128;
  auto fixed = static_cast<S32>(choose(in_range, a * 0x1p23F, 0));
  // A negative fraction is complemented rather than negated.
  fixed += (fixed & kFraction) != 0 ? fixed >> 31 : 0;
  const float usual = assemble(interpolate(kPowerOfTwo, fixed & kFraction).shifted_right(15), fixed >> 23);
  const float beyond = a < 0 ? 0 : floating::canonical(a * kInfinity);
  return choose(in_range, usual, beyond);
}

inline float logarithm(float a) {
  const double fixed =
      std::floor(interpolate(kLogarithm, bits_of(a) & kFraction).exact() / 4) + exponent_of(a) * 0x1p36;
  const float usual = truncate(fixed - (exponent_of(a) >> 31)) * 0x1p-36F;
  return on_positive(a, choose(a == 1, 0, usual), -kInfinity, kInfinity);
}

// Of |turns| plus some quarters of a turn.
inline float sine_of_magnitude(float turns, U32 quarters) {
  const float part = std::abs(turns) - std::floor(std::abs(turns));
  const U32 angle = static_cast<S32>(choose(part < 1, part * 0x1p25F, 0)) + (quarters << 23);
  const float magnitude = truncate(interpolate(kSine, (angle ^ -(angle >> 23 & 1)) & kFraction).exact()) * 0x1p-37F;
  return flip_sign(magnitude, angle << 7);
}

inline float if_finite(float a, float result) { return choose(std::abs(a) < kInfinity, result, kNotANumber); }

// Their argument counts whole turns.
inline float sine(float turns) { return if_finite(turns, flip_sign(sine_of_magnitude(turns, 0), bits_of(turns))); }
inline float cosine(float turns) { return if_finite(turns, sine_of_magnitude(turns, 1)); }

// The card's differs from this by up to 1.1e-5 of the value.
inline float hyperbolic_tangent(float a) { return floating::canonical(std::tanh(a)); }

// Passes a double's upper word through a single-precision function, in a range where both have exponents. The result's
// exponent falls by the operand's, shifted right so far.
template <float (*kFunction)(float), int kShift>
double on_upper_word(double a) {
  constexpr S32 kBiases = 1023 - 127;
  const auto upper = static_cast<U32>(bits_of(a) >> 32);
  const S32 field = static_cast<S32>(upper >> 20 & 0x7FF), exponent = (field - 1023) & ~1;
  const U32 near_one =
      choose_bits(field == 0 || field == 0x7FF, static_cast<U32>(field & 0xFF), field - exponent - kBiases);
  const U32 result = bits_of(kFunction(from_bits((upper & kSign) | near_one << 23 | (upper & 0xFFFFF) << 3)));
  const auto result_field = static_cast<S32>(result >> 23 & 0xFF),
             moved = result_field + kBiases - (exponent >> kShift);
  const U32 usual = choose_bits(std::min(result_field, moved) <= 0, 0U, moved << 20 | (result & kFraction) >> 3);
  const U32 magnitude = result_field == 0xFF ? 0x7FF00000 | (result & kFraction) >> 3 : usual;
  return std::bit_cast<double>(U64{(result & kSign) | magnitude} << 32);
}

// These see and give only the upper word of a double.
inline double reciprocal_high(double a) { return on_upper_word<reciprocal, 0>(a); }
inline double reciprocal_root_high(double a) { return on_upper_word<reciprocal_root, 1>(a); }

// ptxas wraps the unit in scaling, so that subnormal numbers survive it.
namespace scaled {

inline float division_scale(float divisor, U32 full) {
  const float up = choose(divisor != 0, 0x1p24F, 1), down = choose(full != 0, 0.25F, 1);
  return choose(is_tiny(divisor), up, choose(std::abs(divisor) > 0x1p126F, down, 1));
}
inline float reciprocal(float a) {
  const float scale = division_scale(a, 1);
  return floating::multiply(special::reciprocal(a * scale), scale);
}

inline float raised(float a) { return a * choose(is_tiny(a), 0x1p24F, 1); }

inline float reciprocal_root(float a) {
  return floating::multiply(special::reciprocal_root(raised(a)), choose(is_tiny(a), 0x1p12F, 1));
}
inline float root(float a) { return floating::multiply(special::root(raised(a)), choose(is_tiny(a), 0x1p-12F, 1)); }
inline float logarithm(float a) { return floating::subtract(special::logarithm(raised(a)), choose(is_tiny(a), 24, 0)); }
inline float power_of_two(float a) {
  const float power = special::power_of_two(a * choose(a < -126, 0.5F, 1));
  return floating::multiply(power, choose(a < -126, power, 1));
}

// One step of third order from the unit's estimate.
inline double reciprocal_root_of_double(double a) {
  const bool is_subnormal = a < std::numeric_limits<double>::min();
  const double normal = a * (is_subnormal ? 0x1p54 : 1);
  const double estimate = reciprocal_root_high(normal), error = std::fma(normal, -(estimate * estimate), 1);
  const double usual = std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate) * (is_subnormal ? 0x1p27 : 1);
  constexpr U64 kDefaultNan = 0xFFF8ULL << 48;
  const U64 number = choose_bits(std::isnan(error), bits_of(estimate), bits_of(usual));
  return std::bit_cast<double>(choose_bits(a >= 0, number, choose_bits(a < 0, kDefaultNan, bits_of(normal))));
}

}  // namespace scaled
}  // namespace stridescope::engine::special
