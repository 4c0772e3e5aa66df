// What the instruction families use to expand one PTX instruction into operations. Anything that they cannot
// express throws Error with the reason.
#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/interpret/simd/operations.hpp"
#include "engine/ir/ir.hpp"
#include "engine/lower_ptx/dataflow.hpp"
#include "engine/lower_ptx/frame.hpp"
#include "engine/lower_ptx/fusion.hpp"
#include "engine/lower_ptx/kernel_scope.hpp"
#include "support/error.hpp"

namespace stridescope::engine {

using Values = std::vector<Value>;

RegisterClass class_of(ptx::Type type);

struct Address {
  Value base;
  std::int64_t offset = 0;
  Space space = Space::generic;
  Origin origin;
};

class Builder {
 public:
  Builder(KernelScope& scope, std::uint32_t function);

  // Decodes the function. Instructions that fail are added to the scope's problems.
  IrFunction build();

  // The instruction in hand.
  const ptx::Instruction& instruction() const { return body.instructions[index]; }
  bool has(std::string_view modifier) const { return instruction().has(modifier); }
  ptx::Type type(std::size_t position = 0) const;
  const ptx::Operand& operand(std::size_t position) const;
  std::size_t operand_count() const { return instruction().operands.size(); }
  // The first of `choices` that the instruction has, or an empty view.
  std::string_view choice(std::initializer_list<std::string_view> choices) const;
  Site& site() { return scope.kernel.sites.back(); }
  // For an instruction that makes a second kind of access: the rest of it counts as another.
  void add_site(std::string opcode, SiteKind kind);

  // Reading operands. Of a type narrower than a word, the other bits mean nothing unless it is read `extended`.
  Value read(const ptx::Operand& source, ptx::Type as);
  Value read(std::size_t position, ptx::Type as) { return read(operand(position), as); }
  Value read_extended(std::size_t position, ptx::Type as) { return extend(read(position, as), as); }
  Values read_vector(const ptx::Operand& source, ptx::Type as);
  Address address(const ptx::Operand& source, Space space);
  Value constant(std::uint64_t bits, RegisterClass kind = RegisterClass::word) { return scope.ir.constant(kind, bits); }
  RegisterClass kind(Value value) const { return scope.ir.values[value.id].kind; }
  Value extend(Value value, ptx::Type from);
  Value resize(Value value, RegisterClass to, bool is_signed);

  // Making operations.
  Value temporary(RegisterClass kind) { return scope.ir.add_value(kind, ValueInfo::Role::temporary); }
  Op& emit(Handler handler, Values writes, Values reads, TaintRule taint = TaintRule::compute);
  Value compute(const simd::Operation& operation, Values reads, std::uint32_t mode = 0);
  Value compute(std::string_view name, Values reads, std::uint32_t mode = 0);
  Value copy(Value value);

  // Writing results, after everything has been computed: a destination may also be a source.
  void assign(const ptx::Operand& destination, Value value, bool is_signed = false);
  void assign(Value value) { assign(operand(0), value); }
  void assign_vector(const ptx::Operand& destination, const Values& values, bool is_signed = false);
  Value carry();

  // Control flow.
  IrBlock& block() { return ir.blocks[current_]; }
  std::uint32_t label_block(const ptx::Operand& label);
  // Moves the rest of the instruction into a new block with a gate.
  void open_gate(Gate gate, Value gate_operand = {}, Value exchanged = {});
  // Ends the block and starts the next. The result is valid until another block is made.
  IrBlock& end_block(Exit exit, bool falls_through = true);
  // Takes the guard for use as a branch condition, with whether it is negated.
  std::pair<Value, bool> take_guard() { return {std::exchange(guard_, {}), guard_negated_}; }

  KernelScope& scope;
  const KernelScope::Instance instance;
  const ptx::Function& function;
  const ptx::Body& body;
  const Dataflow flow;
  const Frame frame;
  const Fusion fusion;
  IrFunction ir;
  std::uint32_t index = 0;
  Value frame_pointer, return_key;
  // The factors of fused products, by instruction and element.
  std::map<std::pair<std::uint32_t, unsigned>, std::pair<Value, Value>> factors;

 private:
  void find_pointer_origins();
  void decode_instruction(std::uint32_t location);
  void expand();
  void record_registers(std::uint32_t first_block, std::size_t first_step);
  std::uint32_t new_block();
  void continue_in(std::uint32_t next);
  Value register_value(std::uint32_t reg);
  std::optional<std::uint32_t> variable_of(const ptx::Operand& name);
  Value address_of(const ptx::Operand& name, RegisterClass kind);

  std::vector<Value> registers_;
  std::vector<Origin> origins_;
  std::map<std::uint32_t, std::uint32_t> label_blocks_;  // By instruction.
  std::uint32_t current_ = 0;
  Value guard_, carry_;
  bool guard_negated_ = false;
};

}  // namespace stridescope::engine
