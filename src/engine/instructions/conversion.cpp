#include <algorithm>
#include <array>

#include "engine/address_map.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/floating.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine {
namespace {

using TypeKind = ptx::Type::Kind;

struct NamedFormat {
  TypeKind kind;
  narrow::Format format;
};

constexpr std::array<NamedFormat, 5> kFormats = {{{TypeKind::floating, narrow::kHalf},
                                                  {TypeKind::bfloat, narrow::kBfloat},
                                                  {TypeKind::tf32, narrow::kTf32},
                                                  {TypeKind::e4m3, narrow::kE4m3},
                                                  {TypeKind::e5m2, narrow::kE5m2}}};

// Its place in kFormats.
Value format_of(Builder& b, ptx::Type type) {
  return b.constant(static_cast<U32>(std::ranges::find(kFormats, type.kind, &NamedFormat::kind) - kFormats.begin()));
}

U32 encode(double value, U32 format, U32 rounding, U32 finite) {
  return narrow::encode(value, kFormats[format].format, static_cast<narrow::Rounding>(rounding), finite != 0);
}
float rectify(float value) { return floating::canonical(value <= 0 ? 0 : value); }

// Keeps a sticky last bit, so that a later rounding to a narrow format is the only one.
template <class T>
double to_double_odd(T value) {
  const U64 magnitude = std::is_signed_v<T> ? integer::absolute(static_cast<S64>(value)) : value;
  const U64 lost = low_bits(std::max(static_cast<int>(std::bit_width(magnitude)) - 53, 0));
  const auto result = static_cast<double>((magnitude & ~lost) | ((magnitude & lost) != 0 ? lost + 1 : 0));
  return std::is_signed_v<T> && static_cast<S64>(value) < 0 ? -result : result;
}

Value clamp_to(Builder& b, Value value, ptx::Type from, ptx::Type to) {
  const RegisterClass kind = class_of(from);
  const unsigned from_digits = std::max(from.bits(), 32U) - (from.is_signed() ? 1 : 0),
                 to_digits = to.bits() - (to.is_signed() ? 1 : 0);
  if (from.is_signed() && (!to.is_signed() || to_digits < from_digits)) {
    value = b.compute(on_type("max", from), {value, b.constant(to.is_signed() ? ~low_bits(to_digits) : 0, kind)});
  }
  return to_digits < from_digits ? b.compute(on_type("min", from), {value, b.constant(low_bits(to_digits), kind)})
                                 : value;
}

Value integer_to_integer(Builder& b, ptx::Type to, ptx::Type from) {
  Value value = to.bits() > from.bits() || b.has("sat") ? b.read_extended(1, from) : b.read(1, from);
  if (b.has("sat")) value = clamp_to(b, value, from, to);
  return b.resize(value, class_of(to), from.is_signed());
}

Value float_to_integer(Builder& b, ptx::Type to, ptx::Type from) {
  Value value = widen_float(b, b.read(1, from), from);
  const std::string_view rounding = b.choice({"rni", "rmi", "rpi"});
  if (!rounding.empty()) value = b.compute(on_type(rounding, from), {value});
  value = b.compute(on_type(on_type("cvt", to), from), {value});
  if (to.bits() >= 32) return value;
  value = clamp_to(b, value, to.with_bits(32), to);
  if (from != ptx::kF64) return value;
  const Value is_number = b.compute("num.f64", {b.read(1, from), b.read(1, from)});
  return b.compute("selp.b32", {value, b.constant(1U << (to.bits() - 1)), is_number});
}

// From single or double precision to any floating-point type.
Value round_to(Builder& b, Value value, ptx::Type to) {
  const std::string_view rounding = b.choice({"rz", "rm", "rp", "rna"});
  const bool is_double = b.kind(value) == RegisterClass::wide;
  if (b.has("sat")) value = b.compute(is_double ? "sat.f64" : "sat.f32", {value});
  if (b.has("relu")) value = compute_each<rectify>(b, {value});
  if (to == ptx::kF64) return is_double ? value : b.compute("cvt.f64.f32", {value});
  if (to == ptx::kF32) {
    if (is_double) value = with_rounding(b, rounding, [&] { return b.compute("cvt.f32.f64", {value}); });
    return b.has("ftz") ? b.compute("flush.f32", {value}) : value;
  }
  if (to.bits() == 16 && !is_double && rounding.empty() && !b.has("satfinite"))
    return b.compute(to == ptx::kF16 ? "cvt.f16.f32" : "cvt.bf16.f32", {value});
  if (to.bits() == 8 && !is_double && rounding.empty() && b.has("satfinite"))
    return b.compute(to.kind == TypeKind::e4m3 ? "cvt.e4m3.f32" : "cvt.e5m2.f32", {value});
  if (rounding == "rna" && !b.has("satfinite")) return b.compute("cvt.tf32.f32", {value});
  using enum narrow::Rounding;
  const auto mode = rounding == "rz"    ? to_zero
                    : rounding == "rm"  ? down
                    : rounding == "rp"  ? up
                    : rounding == "rna" ? nearest_away
                                        : nearest_even;
  value = compute_each<encode>(b, {is_double ? value : b.compute("cvt.f64.f32", {value}), format_of(b, to),
                                   b.constant(static_cast<U32>(mode)), b.constant(b.has("satfinite") ? 1 : 0)});
  return to.kind == TypeKind::tf32 ? b.compute("shl.b32", {value, b.constant(13)}) : value;
}

Value integer_to_float(Builder& b, ptx::Type to, ptx::Type from) {
  Value value = b.read_extended(1, from);
  if (to.bits() < 32) {
    value = b.resize(value, RegisterClass::wide, from.is_signed());
    value =
        from.is_signed() ? compute_each<to_double_odd<S64>>(b, {value}) : compute_each<to_double_odd<U64>>(b, {value});
  } else {
    const bool exact = to == ptx::kF64 && from.bits() <= 32;
    value = with_rounding(b, exact ? "" : b.choice({"rz", "rm", "rp"}),
                          [&] { return b.compute(on_type(on_type("cvt", to), from), {value}); });
  }
  return round_to(b, value, to);
}

// Two single-precision operands are packed with the first one high.
Value float_element(Builder& b, ptx::Type to, ptx::Type from, unsigned element) {
  Value value = b.read(to.elements > from.elements ? 2 - element : 1, from);
  if (from.element_bits == 8) {
    value = b.compute(from.kind == TypeKind::e4m3 ? "cvt.f32.e4m3" : "cvt.f32.e5m2",
                      {b.compute("shr.u32", {value, b.constant(8ULL * element)})});
  } else {
    value = widen_float(b, value, from, element);
  }
  const std::string_view whole = b.choice({"rni", "rzi", "rmi", "rpi"});
  return round_to(b, whole.empty() ? value : b.compute(on_type(whole, from), {value}), to.element());
}

Value float_to_float(Builder& b, ptx::Type to, ptx::Type from) {
  const Value low = float_element(b, to, from, 0);
  if (to.elements == 1) return low;
  return b.compute("bfi.b32",
                   {float_element(b, to, from, 1), low, b.constant(to.element_bits), b.constant(to.element_bits)});
}

void pack_saturated(Builder& b) {
  const ptx::Type to = b.type(0);
  Value packed = b.operand_count() > 3 ? b.read(3, ptx::kB32) : b.constant(0);
  for (std::size_t i = 1; i <= 2; ++i) {
    packed = b.compute(
        "bfi.b32", {packed, clamp_to(b, b.read(i, ptx::kS32), ptx::kS32, to), b.constant(to.bits()), b.constant(32)});
  }
  b.assign(packed);
}

void convert(Builder& b) {
  if (b.has("pack")) return pack_saturated(b);
  const ptx::Type to = b.type(0), from = b.type(1);
  if (!to.is_integer())
    return b.assign(from.is_integer() ? integer_to_float(b, to, from) : float_to_float(b, to, from));
  Value value = from.is_integer() ? integer_to_integer(b, to, from) : float_to_integer(b, to, from);
  // A register wider than the type receives the extended value.
  const ptx::Operand& destination = b.operand(0);
  if (destination.is(ptx::Operand::Kind::reg) && b.body.registers[destination.index].bits() > to.bits())
    value = b.extend(value, to);
  b.assign(destination, value, to.is_signed());
}

void convert_address(Builder& b) {
  const std::uint64_t base = window_base(space_of(b));
  const Value address = b.read(1, ptx::kU64);
  b.assign(base == 0 ? address
                     : b.compute("add.b64", {address, b.constant(b.has("to") ? -base : base, RegisterClass::wide)}));
}

U32 generic_space(U64 address) { return static_cast<U32>(space_of_generic(address)); }

void test_space(Builder& b) {
  b.assign(b.compute(
      "eq.b32", {compute_each<generic_space>(b, {b.read(1, ptx::kU64)}), b.constant(static_cast<U32>(space_of(b)))}));
}

constexpr InstructionKind kInstructions[] = {
    {"cvt", convert, "rn rz rm rp rna rni rzi rmi rpi ftz sat relu satfinite pack"},
    {"cvta", convert_address, "to global shared shared::* local const param param::entry"},
    {"isspacep", test_space, "global shared shared::* local const param param::entry"},
};

}  // namespace

Family conversion_instructions() { return kInstructions; }

}  // namespace stridescope::engine
