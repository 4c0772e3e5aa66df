// What PTX's integer instructions do to one lane. The common ones have no branches, so that loops over them vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace stridescope::engine {

using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

}  // namespace stridescope::engine

namespace stridescope::engine::integer {

template <class T>
inline constexpr U32 kBits = sizeof(T) * 8;
template <class T>
using Unsigned = std::make_unsigned_t<T>;
template <class T>
using Doubled = std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, S64, U64>,
                                   std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>>;

template <class T>
T same(T a) {
  return a;
}
template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T multiply(T a, T b) {
  return a * b;
}
template <class T>
T multiply_add(T a, T b, T c) {
  return a * b + c;
}
template <class T>
Doubled<T> multiply_wide(T a, T b) {
  return Doubled<T>{a} * b;
}
template <class T>
U64 multiply_wide_add(T a, T b, U64 base) {
  return multiply_wide(a, b) + base;
}
template <class T>
T multiply_high(T a, T b) {
  return static_cast<T>(multiply_wide(a, b) >> kBits<T>);
}
template <class T>
T negate(T a) {
  return -a;
}
template <class T>
Unsigned<T> absolute(T a) {
  return a < 0 ? -static_cast<Unsigned<T>>(a) : a;
}
template <class T>
T minimum(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T maximum(T a, T b) {
  return a < b ? b : a;
}

// The card gives all ones for a zero divisor. Doubles divide 32-bit numbers exactly, and in vectors.
template <class T>
Unsigned<T> divide(T a, T b) {
  Unsigned<T> quotient = 0;
  if constexpr (std::is_signed_v<T>) {
    quotient = divide(absolute(a), absolute(b));
    quotient = (a ^ b) < 0 ? -quotient : quotient;
  } else if constexpr (sizeof(T) == 4) {
    quotient = static_cast<T>(static_cast<double>(a) / static_cast<double>(maximum<T>(b, 1)));
  } else {
    quotient = a / maximum<T>(b, 1);
  }
  return quotient | -Unsigned<T>{b == 0};
}
template <class T>
Unsigned<T> remainder(T a, T b) {
  return (a - divide(a, b) * b) | -Unsigned<T>{b == 0};
}

template <class T>
T bit_and(T a, T b) {
  return a & b;
}
template <class T>
T bit_or(T a, T b) {
  return a | b;
}
template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}
template <class T>
T bit_not(T a) {
  return ~a;
}

// Shift amounts are clamped, not wrapped.
template <class T>
T shift_left(T a, U32 count) {
  return (a << (count & (kBits<T> - 1))) & -T{count < kBits<T>};
}
template <class T>
T shift_add(T a, U32 count, T base) {
  return shift_left(a, count) + base;
}
template <class T>
T shift_right(T a, U32 count) {
  if constexpr (std::is_signed_v<T>) return a >> minimum(count, kBits<T> - 1);
  return (a >> (count & (kBits<T> - 1))) & -T{count < kBits<T>};
}
template <class T>
T low_mask(U32 count) {
  return ~shift_left(~T{0}, count);
}

// `count` is at most 32.
inline U32 funnel_left(U32 low, U32 high, U32 count) { return shift_left(high, count) | shift_right(low, 32 - count); }
inline U32 funnel_right(U32 low, U32 high, U32 count) { return shift_right(low, count) | shift_left(high, 32 - count); }

template <class T>
Unsigned<T> extract_field(T a, U32 position, U32 length) {
  using U = Unsigned<T>;
  const U mask = low_mask<U>(length & 0xFF);
  const U field = static_cast<U>(shift_right(a, position & 0xFF)) & mask;
  if constexpr (std::is_unsigned_v<T>) return field;
  return (field & (mask ^ (mask >> 1))) != 0 ? field | ~mask : field;
}
template <class T>
T insert_field(T field, T base, U32 position, U32 length) {
  const T mask = shift_left(low_mask<T>(length & 0xFF), position & 0xFF);
  return (base & ~mask) | (shift_left(field, position & 0xFF) & mask);
}

inline U32 permute_bytes(U32 a, U32 b, U32 selectors) {
  const auto pick = [=](U32 selector) {
    const U32 second = -(selector >> 2 & 1), byte = ((a & ~second) | (b & second)) >> (8 * (selector & 3)) & 0xFF;
    return (selector & 8) != 0 ? -(byte >> 7) & 0xFF : byte;
  };
  return pick(selectors) | pick(selectors >> 4) << 8 | pick(selectors >> 8) << 16 | pick(selectors >> 12) << 24;
}

inline U32 lookup_logic(U32 a, U32 b, U32 c, U32 table) {
  const auto by_c = [&](U32 entry) { return (c & -(table >> (entry + 1) & 1)) | (~c & -(table >> entry & 1)); };
  return (a & ((b & by_c(6)) | (~b & by_c(4)))) | (~a & ((b & by_c(2)) | (~b & by_c(0))));
}

template <class T>
U32 count_ones(T a) {
  return std::popcount(a);
}
template <class T>
U32 count_leading_zeros(T a) {
  return std::countl_zero(a);
}
template <class T>
T reverse_bits(T a) {
  for (U32 step = 1; step < kBits<T>; step *= 2) {
    const T mask = ~T{0} / ((T{1} << step) + 1);
    a = (a >> step & mask) | (a & mask) << step;
  }
  return a;
}

inline U32 find_nth_set_bit(U32 mask, U32 base, S32 offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
  U32 remaining = absolute(offset);
  for (U32 position = base; position < 32; position += offset > 0 ? 1 : ~0U) {
    if ((mask >> position & 1) != 0 && --remaining == 0) return position;
  }
  return ~0U;
}

template <class T>
U32 carry_of_sum(T a, T b, U32 carry) {
  return static_cast<U32>((Doubled<T>{a} + b + carry) >> kBits<T>);
}

template <class To, class From>
To convert(From a) {
  return static_cast<To>(a);
}
template <class Narrow>
S32 extend(U32 a) {
  return static_cast<S32>(a << (32 - kBits<Narrow>)) >> (32 - kBits<Narrow>);
}
inline U32 high_word(U64 a) { return static_cast<U32>(a >> 32); }
inline U64 join_words(U32 low, U32 high) { return low | U64{high} << 32; }
inline U32 join_halves(U32 low, U32 high) { return (low & 0xFFFF) | high << 16; }

template <class T>
bool equal(T a, T b) {
  return a == b;
}
template <class T>
bool less(T a, T b) {
  return a < b;
}

}  // namespace stridescope::engine::integer
