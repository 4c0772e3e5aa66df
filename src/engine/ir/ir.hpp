// A kernel between PTX and Code: operations on virtual registers, in blocks that are not yet ordered.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "engine/code.hpp"

namespace stridescope::engine {

inline constexpr std::uint32_t kNoIndex = ~0U;

// A virtual register or a constant.
struct Value {
  std::uint32_t id = kNoIndex;

  explicit operator bool() const { return id != kNoIndex; }
  bool operator==(const Value&) const = default;
};

struct ValueInfo {
  enum class Role : std::uint8_t {
    declared,   // A register of the PTX.
    temporary,  // Written once, inside the expansion of one instruction.
    pinned,     // Carries something from one function to another.
    constant,
  };

  RegisterClass kind = RegisterClass::word;
  Role role = Role::declared;
  Ref slot = 0;
};

struct Step {
  Op op;
  std::vector<Value> writes, reads;
  Value guard;
  bool is_pure = false;  // Its results follow from its operands and the launch alone.
};

struct IrBlock {
  std::vector<Step> steps;
  std::uint32_t first_site = 0, end_site = 0;
  Gate gate = Gate::none;
  Exit exit = Exit::jump;
  bool negated = false;
  Value condition, gate_operand, exchanged;
  // Blocks of the same function. After a call, `next` is where it returns to.
  std::uint32_t next = kNoIndex, taken = kNoIndex;
  std::vector<std::uint32_t> table;
  // The keys and functions of a call, and the key by which they return.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> callees;
  std::uint32_t return_key = 0;
  bool is_call = false, returns = false, recursive = false;

  template <class Visit>
  void each_successor(Visit visit) {
    if (next != kNoIndex) visit(next);
    if (taken != kNoIndex) visit(taken);
    for (std::uint32_t& target : table) visit(target);
  }
};

struct IrFunction {
  std::vector<IrBlock> blocks;    // The entry is first.
  std::uint32_t frame_bytes = 0;  // Its own; a callee's frame begins there.
  std::uint32_t stack_bytes = 0;  // With the arguments of its calls.
  std::uint32_t first_block = 0;  // In the kernel's numbering.
};

struct IrKernel {
  unsigned width = 32;
  std::vector<ValueInfo> values;
  std::vector<IrFunction> functions;  // The kernel is first.
  std::vector<CacheLine> constants;
  std::map<std::pair<RegisterClass, std::uint64_t>, Value> known_constants;

  unsigned slot_bytes(RegisterClass kind) const;
  Value add_value(RegisterClass kind, ValueInfo::Role role);
  Value constant(RegisterClass kind, std::uint64_t bits);
  // A constant that differs from lane to lane, or that `set_constant` will change.
  Value unique_constant(RegisterClass kind, std::span<const std::uint64_t> lanes);
  void set_constant(Value constant, std::span<const std::uint64_t> lanes);
};

}  // namespace stridescope::engine
