// What PTX's floating-point instructions do to one lane, where that differs from the host's arithmetic.
#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/semantics/integer.hpp"

namespace stridescope::engine::floating {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, U32, U64>;
template <class T>
inline constexpr Bits<T> kSign = Bits<T>{1} << (sizeof(T) * 8 - 1);
template <class T>
Bits<T> bits_of(T a) {
  return std::bit_cast<Bits<T>>(a);
}
inline float from_bits(U32 bits) { return std::bit_cast<float>(bits); }

// Single precision has one NaN on the card. Double precision keeps payloads, as the host does.
inline float canonical(float a) { return std::isnan(a) ? from_bits(0x7FFFFFFF) : a; }
inline double canonical(double a) { return a; }

inline float flush(float a) { return from_bits(bits_of(a) & ((bits_of(a) & 0x7F800000) == 0 ? kSign<float> : ~0U)); }
template <class T>
T saturate(T a) {
  return a > 0 ? (a < 1 ? a : T{1}) : T{0};
}

template <class T>
T add(T a, T b) {
  return canonical(a + b);
}
template <class T>
T subtract(T a, T b) {
  return canonical(a - b);
}
template <class T>
T multiply(T a, T b) {
  return canonical(a * b);
}
template <class T>
T multiply_add(T a, T b, T c) {
  return canonical(std::fma(a, b, c));
}
template <class T>
T divide(T a, T b) {
  return canonical(a / b);
}
template <class T>
T square_root(T a) {
  return canonical(std::sqrt(a));
}
template <class T>
T negate(T a) {
  return canonical(std::isnan(a) ? a : -a);
}
template <class T>
T absolute(T a) {
  return canonical(std::isnan(a) ? a : std::abs(a));
}
template <class T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

// The rounded sum, and exactly what that left out.
template <class T>
std::pair<T, T> add_with_error(T a, T b) {
  const T sum = a + b, part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

// a * b + c rounded to nearest, and a number with the sign of what that left out.
struct Rounded {
  float nearest;
  double error;
};
inline Rounded multiply_add_with_error(float a, float b, float c) {
  const auto [sum, lost] = add_with_error<double>(double{a} * b, c);
  const auto rounded = static_cast<float>(sum);
  return {rounded, (sum - rounded) + lost};
}

// Changing the host's rounding mode costs several times as much as these, and expf rounds downwards.
inline float multiply_add_up(float a, float b, float c) {
  const auto [nearest, error] = multiply_add_with_error(a, b, c);
  const U32 bits = bits_of(nearest), step = static_cast<U32>(static_cast<S32>(bits) >> 31) | 1;
  return canonical(from_bits(bits + (error > 0 ? step : 0)));
}
inline float multiply_add_down(float a, float b, float c) { return canonical(-multiply_add_up(-a, b, -c)); }
inline float multiply_add_to_zero(float a, float b, float c) {
  const auto [nearest, error] = multiply_add_with_error(a, b, c);
  return canonical(from_bits(bits_of(nearest) - U32{error * nearest < 0}));
}

template <auto kOperation, class... Operands>
float flushed(Operands... operands) {
  return canonical(flush(kOperation(flush(operands)...)));
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  const T least = a == b ? std::bit_cast<T>(bits_of(a) | bits_of(b)) : (a < b || std::isnan(b) ? a : b);
  return canonical(least);
}
template <class T>
T maximum(T a, T b) {
  const T greatest = a == b ? std::bit_cast<T>(bits_of(a) & bits_of(b)) : (a > b || std::isnan(b) ? a : b);
  return canonical(greatest);
}

template <class T>
T round_nearest(T a) {
  return canonical(std::rint(a));
}
template <class T>
T round_to_zero(T a) {
  return canonical(std::trunc(a));
}
template <class T>
T round_down(T a) {
  return canonical(std::floor(a));
}
template <class T>
T round_up(T a) {
  return canonical(std::ceil(a));
}

// Truncates and saturates. A NaN gives 0 from single precision to 32 bits, and otherwise the top bit alone.
template <class To, class From>
To to_integer(From a) {
  using Limits = std::numeric_limits<To>;
  constexpr From kLowest = static_cast<From>(Limits::min()),
                 kPastHighest = static_cast<From>((Limits::max() >> 1) + 1) * 2;
  constexpr To kNan =
      sizeof(To) == 4 && sizeof(From) == 4 ? 0 : static_cast<To>(std::make_unsigned_t<To>{1} << (sizeof(To) * 8 - 1));
  const From above = a > kLowest ? a : kLowest;
  const auto inside = static_cast<To>(above < kPastHighest ? above : 0);
  const To clamped = a >= kPastHighest ? Limits::max() : inside;
  return std::isnan(a) ? kNan : clamped;
}

template <class T>
bool equal(T a, T b) {
  return a == b;
}
template <class T>
bool differ(T a, T b) {
  return (a < b) | (a > b);
}
template <class T>
bool less(T a, T b) {
  return a < b;
}
template <class T>
bool less_or_equal(T a, T b) {
  return a <= b;
}
template <class T>
bool ordered(T a, T b) {
  return !std::isunordered(a, b);
}

}  // namespace stridescope::engine::floating
