// The functions of src/engine/semantics, from bits to bits as registers hold them.
#pragma once

#include <bit>
#include <type_traits>

#include "engine/semantics/narrow_float.hpp"
#include "engine/semantics/special_functions.hpp"

namespace stridescope::engine::native {

template <class T>
using BitsOf = std::conditional_t<std::is_same_v<T, bool>, bool, floating::Bits<T>>;

template <auto kFunction, class Signature = decltype(kFunction)>
struct OnBits;

template <auto kFunction, class Result, class... In>
struct OnBits<kFunction, Result (*)(In...)> {
  [[gnu::flatten]] static BitsOf<Result> call(BitsOf<In>... operands) {
    return std::bit_cast<BitsOf<Result>>(kFunction(std::bit_cast<In>(operands)...));
  }
};

}  // namespace stridescope::engine::native
