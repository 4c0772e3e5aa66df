// PTX as parsed. Names are views into the text, which must outlive them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/memory_model.hpp"
#include "ptx/type.hpp"
#include "support/dim3.hpp"

namespace stridescope::ptx {

inline constexpr std::uint32_t kNone = ~0U;

struct Operand {
  enum class Kind : std::uint8_t {
    sink,      // _
    reg,       // `index` into Body::registers.
    integer,   // `value`
    float32,   // `value` holds the bits.
    float64,   // `value` holds the bits.
    variable,  // `index` into Body::variables, plus `value` bytes.
    label,     // `index` into Body::labels.
    symbol,    // `name`, plus `value` bytes: something of the module, or a special register with its `component`.
    address,   // [elements[0] + value], or a texture's operands.
    vector,    // {elements}
    list,      // (elements)
    pair,      // elements[0] | elements[1]
  };

  Kind kind = Kind::sink;
  bool negated = false;
  std::uint32_t index = 0;
  std::int64_t value = 0;
  std::string_view name;
  std::string_view component;
  std::vector<Operand> elements;

  bool is(Kind other) const { return kind == other; }
  // The bits of a literal when it is read as `type`.
  std::uint64_t literal_bits(Type type) const;
};

struct Instruction {
  std::string_view name;                    // "ld"
  std::vector<std::string_view> modifiers;  // "global", "v4", "f32"
  std::vector<Type> types;                  // The modifiers that are types.
  std::vector<Operand> operands;
  std::optional<Operand> guard;
  std::uint32_t line = 0;
  std::uint32_t position = kNone;  // Index into Body::positions.

  bool has(std::string_view modifier) const;
  std::string opcode() const;
};

// A source position, from a .loc directive.
struct Position {
  std::uint32_t file = 0, line = 0;
  std::uint32_t inlined_at = kNone;
};

struct Variable {
  // An address in an initial value, to be filled in when the module is loaded.
  struct Relocation {
    std::uint64_t offset = 0;
    std::string_view symbol;
    std::int64_t addend = 0;
    unsigned first_byte = 0, bytes = 8;
  };

  std::string_view name;
  Space space = Space::global;
  Type type;
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
  bool external = false, visible = false, managed = false;
  bool in_register = false;           // A parameter declared with .reg.
  std::vector<std::uint8_t> initial;  // May be shorter than `size`.
  std::vector<Relocation> relocations;
};

struct Label {
  std::uint32_t instruction = kNone;
  std::vector<std::uint32_t> targets;  // Of .branchtargets.
};

struct Body {
  std::vector<Instruction> instructions;
  std::vector<Type> registers;
  std::vector<Variable> variables;  // The function's results, then its parameters, then what it declares.
  std::map<std::uint32_t, std::uint32_t> register_of_parameter;
  std::vector<Label> labels;
  std::vector<Position> positions;
};

struct Function {
  std::string_view name;
  bool is_kernel = false, visible = false;
  std::vector<Variable> results, parameters;
  std::optional<Dim3> max_block, required_block;
  std::optional<Dim3> required_cluster;
  std::optional<std::uint32_t> max_cluster;
  bool needs_cluster = false, counts_clusters = false;
  // Bodies are parsed on demand, since a program launches few of a large module's kernels.
  std::string_view text;
  std::uint32_t line = 0;
};

struct Unit {
  std::vector<Function> functions;  // Definitions only.
  std::vector<Variable> variables;
  std::map<std::string_view, std::string_view> aliases;
  std::map<std::uint32_t, std::string> files;
  bool for_debugging = false;
};

}  // namespace stridescope::ptx
