#include "engine/ir/ir.hpp"

#include <cstring>

#include "support/bits.hpp"

namespace stridescope::engine {

unsigned IrKernel::slot_bytes(RegisterClass kind) const {
  return kind == RegisterClass::predicate ? 8 : width * (kind == RegisterClass::wide ? 8 : 4);
}

Value IrKernel::add_value(RegisterClass kind, ValueInfo::Role role) {
  values.push_back({kind, role});
  return {static_cast<std::uint32_t>(values.size() - 1)};
}

Value IrKernel::constant(RegisterClass kind, std::uint64_t bits) {
  if (kind == RegisterClass::word) bits &= low_bits(32);
  if (kind == RegisterClass::predicate && bits != 0) bits = low_bits(64);
  Value& known = known_constants[{kind, bits}];
  if (!known) known = unique_constant(kind, {&bits, 1});
  return known;
}

Value IrKernel::unique_constant(RegisterClass kind, std::span<const std::uint64_t> lanes) {
  const Value value = add_value(kind, ValueInfo::Role::constant);
  values.back().slot = static_cast<Ref>(constants.size() * sizeof(CacheLine)) | kConstantBank;
  constants.resize(constants.size() + divide_up(slot_bytes(kind), sizeof(CacheLine)));
  set_constant(value, lanes);
  return value;
}

void IrKernel::set_constant(Value constant, std::span<const std::uint64_t> lanes) {
  const ValueInfo& info = values[constant.id];
  auto* const slot = reinterpret_cast<std::byte*>(constants.data()) + (info.slot & ~kBankBits);
  const std::size_t bytes = info.kind == RegisterClass::word ? 4 : 8;
  for (std::size_t lane = 0; lane < slot_bytes(info.kind) / bytes; ++lane) {
    std::memcpy(slot + lane * bytes, &lanes[lane % lanes.size()], bytes);
  }
}

}  // namespace stridescope::engine
