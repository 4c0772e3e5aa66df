// The part of Builder that reads operands, makes operations and writes results.
#include <algorithm>

#include "engine/instructions/special_registers.hpp"
#include "engine/lower_ptx/builder.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {

using Kind = ptx::Operand::Kind;

RegisterClass class_of(ptx::Type type) {
  if (type.bits() > 64) throw Error("it is not supported on 128 bits");
  if (type.is_predicate()) return RegisterClass::predicate;
  return type.bits() == 64 ? RegisterClass::wide : RegisterClass::word;
}

ptx::Type Builder::type(std::size_t position) const {
  if (position >= instruction().types.size()) throw Error("it lacks a type");
  return instruction().types[position];
}

const ptx::Operand& Builder::operand(std::size_t position) const {
  if (position >= operand_count()) throw Error("it has too few operands");
  return instruction().operands[position];
}

std::string_view Builder::choice(std::initializer_list<std::string_view> choices) const {
  const auto found = std::ranges::find_first_of(instruction().modifiers, choices);
  return found == instruction().modifiers.end() ? std::string_view() : *found;
}

Value Builder::register_value(std::uint32_t reg) {
  if (!registers_[reg]) registers_[reg] = scope.ir.add_value(class_of(body.registers[reg]), ValueInfo::Role::declared);
  return registers_[reg];
}

Value Builder::carry() {
  if (!carry_) carry_ = scope.ir.add_value(RegisterClass::word, ValueInfo::Role::declared);
  return carry_;
}

std::optional<std::uint32_t> Builder::variable_of(const ptx::Operand& name) {
  if (name.is(Kind::variable) && !frame.offsets[name.index]) return scope.variable_index(instance.symbol, name.index);
  const auto symbol =
      name.is(Kind::symbol) ? scope.loaded.program.resolve(instance.symbol.unit, name.name) : std::nullopt;
  if (symbol && !symbol->is_function) return scope.variable_index(*symbol, std::nullopt);
  return std::nullopt;
}

Value Builder::address_of(const ptx::Operand& name, RegisterClass kind) {
  if (const auto variable = variable_of(name)) return scope.variable_address(*variable, kind);
  if (name.is(Kind::variable)) {
    const std::uint32_t offset = *frame.offsets[name.index];
    return function.is_kernel ? constant(offset, kind)
                              : resize(compute("add.b32", {frame_pointer, constant(offset)}), kind, false);
  }
  if (const auto symbol = scope.loaded.program.resolve(instance.symbol.unit, name.name))
    return constant(function_address(*symbol), kind);
  return resize(read_special_register(*this, name), kind, false);
}

Value Builder::read(const ptx::Operand& source, ptx::Type as) {
  const RegisterClass wanted = class_of(as);
  Value value;
  switch (source.kind) {
    case Kind::integer:
    case Kind::float32:
    case Kind::float64: return constant(source.literal_bits(as), wanted);
    case Kind::reg: value = resize(register_value(source.index), wanted, false); break;
    case Kind::variable:
    case Kind::symbol: value = address_of(source, wanted); break;
    case Kind::vector:
      if (source.elements.size() == 1) return read(source.elements[0], as);
      [[fallthrough]];
    default: throw Error("an operand has the wrong form");
  }
  if (source.value != 0)
    value = compute(wanted == RegisterClass::wide ? "add.b64" : "add.b32", {value, constant(source.value, wanted)});
  return source.negated ? compute("not.pred", {value}) : value;
}

Values Builder::read_vector(const ptx::Operand& source, ptx::Type as) {
  if (!source.is(Kind::vector)) return {read(source, as)};
  Values values;
  for (const ptx::Operand& element : source.elements)
    values.push_back(element.is(Kind::sink) ? constant(0, class_of(as)) : read(element, as));
  return values;
}

Address Builder::address(const ptx::Operand& source, Space space) {
  if (!source.is(Kind::address)) throw Error("an address must be in brackets");
  const ptx::Operand& base = source.elements[0];
  Address address{.offset = source.value, .space = space};
  if (base.is(Kind::reg)) {
    address.base = register_value(base.index);
    address.origin = origins_[base.index];
  } else if (const auto variable = variable_of(base)) {
    address.space = scope.kernel.variables[*variable].space;
    address.base =
        scope.variable_address(*variable, address.space == Space::shared ? RegisterClass::word : RegisterClass::wide);
    address.origin = {Origin::Kind::variable, *variable};
  } else if (base.is(Kind::variable)) {
    const bool is_argument = function.is_kernel && base.index < function.parameters.size();
    address.space = is_argument ? Space::parameter : Space::local;
    address.base = frame_pointer;
    address.offset += *frame.offsets[base.index];
  } else {
    address.base = read(base, ptx::kU64);
  }
  if (address.space == Space::parameter && !function.is_kernel) address.space = Space::local;
  if (kind(address.base) == RegisterClass::predicate) throw Error("a predicate is not an address");
  if (address.space == Space::generic) address.base = resize(address.base, RegisterClass::wide, false);
  return address;
}

Value Builder::extend(Value value, ptx::Type from) {
  if (from.bits() >= 32 || !from.is_integer()) return value;
  if (!from.is_signed()) return compute("and.b32", {value, constant(low_bits(from.bits()))});
  return compute(from.bits() == 8 ? "extend.s8" : "extend.s16", {value});
}

Value Builder::resize(Value value, RegisterClass to, bool is_signed) {
  if (kind(value) == to) return value;
  if (to == RegisterClass::predicate || kind(value) == RegisterClass::predicate)
    throw Error("it mixes a predicate with a number");
  if (to == RegisterClass::word) return compute("low.b64", {value});
  return compute(is_signed ? "extend.s32" : "extend.u32", {value});
}

Op& Builder::emit(Handler handler, Values writes, Values reads, TaintRule taint) {
  if (writes.size() > 255 || reads.size() > 255) throw Error("it has too many operands");
  Op op{.run = handler,
        .site = static_cast<std::uint32_t>(std::max<std::size_t>(scope.kernel.sites.size(), 1) - 1),
        .taint = taint,
        .guard_negated = guard_negated_};
  return block().steps.emplace_back(Step{op, std::move(writes), std::move(reads), guard_}).op;
}

Value Builder::compute(const simd::Operation& operation, Values reads, std::uint32_t mode) {
  if (!std::ranges::equal(reads, operation.operands, {}, [&](Value value) { return kind(value); }))
    throw Error("its operands do not fit its type");
  const Value result = temporary(operation.result);
  emit(operation.run, {result}, std::move(reads), operation.taint).mode = mode;
  block().steps.back().op.opcode = operation.opcode;
  block().steps.back().is_pure = true;
  return result;
}

Value Builder::compute(std::string_view name, Values reads, std::uint32_t mode) {
  const simd::Operation* const operation = simd::find_operation(name);
  if (operation == nullptr) throw Error("it is not supported on this type");
  return compute(*operation, std::move(reads), mode);
}

Value Builder::copy(Value value) {
  constexpr std::array kMoves = {"mov.b32", "mov.b64", "mov.pred"};
  return compute(kMoves[static_cast<std::size_t>(kind(value))], {value});
}

void Builder::assign(const ptx::Operand& destination, Value value, bool is_signed) {
  if (destination.is(Kind::sink)) return;
  if (destination.is(Kind::vector) && destination.elements.size() == 1)
    return assign(destination.elements[0], value, is_signed);
  if (!destination.is(Kind::reg)) throw Error("its result must go to a register");
  const Value target = register_value(destination.index);
  value = resize(value, kind(target), is_signed);
  // The operation that has just made a temporary writes the register instead.
  const auto made_last = [&] { return std::ranges::find(block().steps.back().writes, value); };
  const bool temporary = scope.ir.values[value.id].role == ValueInfo::Role::temporary;
  if (!temporary || block().steps.empty() || made_last() == block().steps.back().writes.end()) value = copy(value);
  *made_last() = target;
}

void Builder::assign_vector(const ptx::Operand& destination, const Values& values, bool is_signed) {
  const bool several = destination.is(Kind::vector) || destination.is(Kind::pair);
  if ((several ? destination.elements.size() : 1) != values.size()) throw Error("it has the wrong number of results");
  for (std::size_t i = 0; i < values.size(); ++i)
    assign(several ? destination.elements[i] : destination, values[i], is_signed);
}

}  // namespace stridescope::engine
