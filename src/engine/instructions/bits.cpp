// Moves, logic, shifts and bit fields.
#include "engine/instructions/common.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

Value pack(Builder& b, std::span<const Value> parts, unsigned part_bits) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = parts.size() / 2;
  const Values halves = {pack(b, parts.first(half), part_bits), pack(b, parts.subspan(half), part_bits)};
  if (half * part_bits == 8) return b.compute("prmt.b32", {halves[0], halves[1], b.constant(0x40)});
  return b.compute(half * part_bits == 32 ? "join.b64" : "join.b32", halves);
}

Value unpack(Builder& b, Value whole, unsigned position) {
  if (b.kind(whole) == RegisterClass::wide) whole = b.compute(position < 32 ? "low.b64" : "high.b64", {whole});
  const Value part = b.compute("shr.u32", {whole, b.constant(position % 32)});
  b.block().steps.back().op.taint = TaintRule::copy;
  return part;
}

void move(Builder& b) {
  const ptx::Type type = b.type();
  const ptx::Operand &to = b.operand(0), &from = b.operand(1);
  const auto count = [](const ptx::Operand& operand) { return operand.is(Kind::vector) ? operand.elements.size() : 1; };
  if (!std::has_single_bit(count(to)) || !std::has_single_bit(count(from)))
    throw Error("a vector has the wrong length");
  if (count(to) == 1 && count(from) == 1) return b.assign(b.read(1, type));
  if (type.bits() == 128 || !b.choice({"v2", "v4"}).empty()) {
    Values copies = b.read_vector(from, type.bits() == 128 ? ptx::kB64 : type);
    for (Value& value : copies) value = b.copy(value);
    return b.assign_vector(to, copies);
  }
  const auto part_bits = static_cast<unsigned>(type.bits() / std::max(count(to), count(from)));
  if (count(from) > 1) return b.assign(pack(b, b.read_vector(from, ptx::kB32), part_bits));
  const Value whole = b.read(1, type);
  if (part_bits == 32) return b.assign_vector(to, {b.compute("low.b64", {whole}), b.compute("high.b64", {whole})});
  Values parts;
  for (unsigned i = 0; i < count(to); ++i) parts.push_back(unpack(b, whole, i * part_bits));
  b.assign_vector(to, parts);
}

// Instructions whose operands all have their type, and for which its sign does not matter.
void on_same_type(Builder& b) {
  Values operands;
  for (std::size_t i = 1; i < b.operand_count(); ++i) operands.push_back(b.read(i, b.type()));
  b.assign(b.compute(on_bits(b.instruction().name, b.type()), operands));
}

void logical_not(Builder& b) {
  const RegisterClass kind = class_of(b.type());
  const Value is_zero = b.compute(on_bits("eq", b.type()), {b.read_extended(1, b.type()), b.constant(0, kind)});
  b.assign(b.compute(on_bits("selp", b.type()), {b.constant(1, kind), b.constant(0, kind), is_zero}));
}

void shift_left(Builder& b) {
  b.assign(b.compute(on_bits("shl", b.type()), {b.read(1, b.type()), b.read(2, ptx::kU32)}));
}
void shift_right(Builder& b) {
  b.assign(b.compute(on_type("shr", b.type()), {b.read_extended(1, b.type()), b.read(2, ptx::kU32)}));
}

Value limited_count(Builder& b, std::size_t operand) {
  return b.compute(b.has("wrap") ? "and.b32" : "min.u32",
                   {b.read(operand, ptx::kU32), b.constant(b.has("wrap") ? 31 : 32)});
}

void funnel_shift(Builder& b) {
  b.assign(
      b.compute(b.has("l") ? "shf.l" : "shf.r", {b.read(1, ptx::kB32), b.read(2, ptx::kB32), limited_count(b, 3)}));
}

void bit_mask(Builder& b) {
  b.assign(b.compute("bfi.b32", {b.constant(~0U), b.constant(0), limited_count(b, 1), limited_count(b, 2)}));
}

void extend_field(Builder& b) {
  b.assign(b.compute(on_type("bfe", b.type()), {b.read(1, b.type()), b.constant(0), limited_count(b, 2)}));
}

void extract_field(Builder& b) {
  b.assign(b.compute(on_type("bfe", b.type()), {b.read(1, b.type()), b.read(2, ptx::kU32), b.read(3, ptx::kU32)}));
}

void insert_field(Builder& b) {
  b.assign(b.compute(on_bits("bfi", b.type()),
                     {b.read(1, b.type()), b.read(2, b.type()), b.read(3, ptx::kU32), b.read(4, ptx::kU32)}));
}

// The highest bit that differs from the sign, or all ones.
void find_highest_bit(Builder& b) {
  const ptx::Type type = b.type();
  const Value top = b.constant(type.bits() - 1);
  Value value = b.read(1, type);
  if (type.is_signed()) value = b.compute(on_bits("xor", type), {value, b.compute(on_type("shr", type), {value, top})});
  const Value zeros = b.compute(on_bits("clz", type), {value}), position = b.compute("sub.b32", {top, zeros});
  b.assign(b.has("shiftamt") ? b.compute("or.b32", {zeros, b.compute("shr.s32", {position, b.constant(31)})})
                             : position);
}

void find_nth_set_bit(Builder& b) {
  b.assign(
      compute_each<integer::find_nth_set_bit>(b, {b.read(1, ptx::kB32), b.read(2, ptx::kU32), b.read(3, ptx::kS32)}));
}

U32 selectors_of_mode(U64 table, U32 choice) { return static_cast<U32>(table >> 16 * (choice & 3)); }

void permute(Builder& b) {
  // Each mode is four sets of selectors, of which the operand's lowest bits choose one.
  constexpr std::pair<std::string_view, U64> kModes[] = {
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670}, {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210}, {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  Value selectors = b.read(3, ptx::kB32);
  for (const auto& [mode, table] : kModes) {
    if (b.has(mode))
      selectors = compute_each<selectors_of_mode>(b, {b.constant(table, RegisterClass::wide), selectors});
  }
  b.assign(b.compute("prmt.b32", {b.read(1, ptx::kB32), b.read(2, ptx::kB32), selectors}));
}

constexpr InstructionKind kInstructions[] = {
    {"mov", move, "v2 v4"},
    {"and or xor not lop3 popc clz brev", on_same_type, ""},
    {"cnot", logical_not, ""},
    {"shl", shift_left, ""},
    {"shr", shift_right, ""},
    {"shf", funnel_shift, "l r wrap clamp"},
    {"bmsk", bit_mask, "wrap clamp"},
    {"szext", extend_field, "wrap clamp"},
    {"bfe", extract_field, ""},
    {"bfi", insert_field, ""},
    {"bfind", find_highest_bit, "shiftamt"},
    {"fns", find_nth_set_bit, ""},
    {"prmt", permute, "f4e b4e rc8 ecl ecr rc16"},
};

}  // namespace

Family bit_instructions() { return kInstructions; }

}  // namespace stridescope::engine
