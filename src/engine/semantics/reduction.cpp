#include "engine/semantics/reduction.hpp"

#include <cstring>

#include "engine/semantics/updates.hpp"

namespace stridescope::engine {
namespace {

using namespace integer;
using namespace updates;

template <class T, T (*kUpdate)(T, T)>
void reduce(std::byte* to, std::span<const std::byte> from) {
  for (std::size_t at = 0; at < from.size(); at += sizeof(T)) {
    T old, operand;
    std::memcpy(&old, to + at, sizeof old);
    std::memcpy(&operand, &from[at], sizeof operand);
    old = kUpdate(old, operand);
    std::memcpy(to + at, &old, sizeof old);
  }
}

template <class T>
Reduction of_integers(std::string_view operation) {
  using Bits = std::make_unsigned_t<T>;
  if (operation == "add") return reduce<Bits, add>;
  if (operation == "min") return reduce<T, minimum>;
  if (operation == "max") return reduce<T, maximum>;
  if (operation == "and") return reduce<Bits, bit_and>;
  if (operation == "or") return reduce<Bits, bit_or>;
  return operation == "xor" ? reduce<Bits, bit_xor> : nullptr;
}

template <auto kFunction>
Reduction of_halves(ptx::Type type) {
  return type == ptx::kF16 ? reduce<U16, as_half<kFunction>> : reduce<U16, as_bfloat<kFunction>>;
}

}  // namespace

Reduction reduction_named(std::string_view operation, ptx::Type type) {
  if (type == ptx::kF16 || type == ptx::kBF16) {
    if (operation == "add") return of_halves<floating::add<float>>(type);
    if (operation == "min") return of_halves<floating::minimum<float>>(type);
    return operation == "max" ? of_halves<floating::maximum<float>>(type) : nullptr;
  }
  if (!type.is_integer() && operation != "add") return nullptr;
  if (type == ptx::kF32) return reduce<U32, as_float<float, floating::add<float>>>;
  if (type == ptx::kF64) return reduce<U64, as_float<double, floating::add<double>>>;
  if (type == ptx::kU32 && operation == "inc") return reduce<U32, increment>;
  if (type == ptx::kU32 && operation == "dec") return reduce<U32, decrement>;
  if (!type.is_integer() || type.bits() < 32 || type.bits() > 64) return nullptr;
  if (type.bits() == 32) return type.is_signed() ? of_integers<S32>(operation) : of_integers<U32>(operation);
  return type.is_signed() ? of_integers<S64>(operation) : of_integers<U64>(operation);
}

}  // namespace stridescope::engine
