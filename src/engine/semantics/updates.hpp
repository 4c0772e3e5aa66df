// What atomics and reductions make of an old value and an operand.
#pragma once

#include "engine/semantics/integer.hpp"
#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine::updates {

using U16 = std::uint16_t;

template <class T>
T exchange(T, T value) {
  return value;
}
inline U32 increment(U32 old, U32 limit) { return old >= limit ? 0 : old + 1; }
inline U32 decrement(U32 old, U32 limit) { return old == 0 || old > limit ? limit : old - 1; }
template <class T, auto kFunction>
floating::Bits<T> as_float(floating::Bits<T> a, floating::Bits<T> b) {
  return floating::bits_of(kFunction(std::bit_cast<T>(a), std::bit_cast<T>(b)));
}
template <auto kFunction>
U16 as_half(U16 a, U16 b) {
  return narrow::to_half(kFunction(narrow::from_half(a), narrow::from_half(b)));
}
template <auto kFunction>
U16 as_bfloat(U16 a, U16 b) {
  return narrow::to_bfloat(kFunction(floating::from_bits(U32{a} << 16), floating::from_bits(U32{b} << 16)));
}
template <auto kFunction>
U32 on_pair(U32 a, U32 b) {
  return integer::join_halves(kFunction(a, b), kFunction(a >> 16, b >> 16));
}

}  // namespace stridescope::engine::updates
