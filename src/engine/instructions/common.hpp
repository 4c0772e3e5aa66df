// Helpers that the instruction families share.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "engine/instructions/table.hpp"
#include "engine/interpret/executor.hpp"
#include "engine/lower_ptx/builder.hpp"
#include "engine/semantics/integer.hpp"

namespace stridescope::engine {

// An operation's name for a type: "add.b32" where the sign does not matter, and "min.s32" or "min.f64" where it does.
inline std::string on_bits(std::string_view name, ptx::Type type) {
  return fmt::format("{}.{}", name,
                     type.is_predicate()                     ? "pred"
                     : class_of(type) == RegisterClass::wide ? "b64"
                                                             : "b32");
}
inline std::string on_type(std::string_view name, ptx::Type type) {
  return fmt::format("{}.{}{}", name,
                     !type.is_integer() ? 'f'
                     : type.is_signed() ? 's'
                                        : 'u',
                     class_of(type) == RegisterClass::wide ? 64 : 32);
}

template <auto kFunction, class Signature = decltype(kFunction)>
struct LaneByLane;

template <auto kFunction, class Result, class... In>
struct LaneByLane<kFunction, Result (*)(In...)> {
  template <std::size_t... kIndex>
  static void run(Executor& x, const Op& op) {
    for (const unsigned lane : SetBits(x.mask))
      x.lanes<Result>(op.result())[lane] = kFunction(x.lanes<In>(op.operand(kIndex))[lane]...);
  }
  template <std::size_t... kIndex>
  static simd::Operation operation(std::index_sequence<kIndex...>) {
    return {run<kIndex...>, simd::kClassOf<Result>, {simd::kClassOf<In>...}};
  }
  static simd::Operation operation() { return operation(std::index_sequence_for<In...>()); }
};

// For functions that are too rare or too irregular to be worth vector code.
template <auto kFunction>
Value compute_each(Builder& b, Values operands) {
  return b.compute(LaneByLane<kFunction>::operation(), std::move(operands));
}

// A constant whose bytes are those of `value`, for a handler that needs more than Op::mode.
template <class T>
Value description(Builder& b, const T& value) {
  std::array<U64, divide_up(sizeof value, sizeof(U64))> words{};
  std::memcpy(words.data(), &value, sizeof value);
  return b.scope.ir.unique_constant(RegisterClass::wide, words);
}

// Of a packed pair of 16-bit values.
inline Value half_of(Builder& b, Value pair, unsigned index) {
  return index == 0 ? pair : b.compute("shr.u32", {pair, b.constant(16)});
}

}  // namespace stridescope::engine
