#include "engine/instructions/calls.hpp"

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/instructions/system_calls.hpp"
#include "support/names.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

// A card keeps arguments in registers, and saves at least the return address.
U32 least_frame_on_a_card(const Builder& b) {
  U64 bytes = 8;
  for (const ptx::Variable& variable : b.body.variables) bytes += variable.space == Space::local ? variable.size : 0;
  return static_cast<U32>(std::min<U64>(round_up(bytes, 16), b.frame.bytes));
}

// Op::mode is the function's size on the stack. The second and third operands are the size of its own frame here and
// on a card. The result says which lanes have room.
void reserve_stack(Executor& x, const Op& op) {
  std::uint64_t deepest = 0;
  for (const unsigned lane : SetBits(x.mask))
    deepest = std::max<U64>(deepest, x.lanes<U32>(op.operand(0))[lane] + U64{op.mode});
  const auto frame = [&](unsigned operand) { return *x.lanes<U32>(op.operand(operand)); };
  // The driver makes room for all that is no recursion.
  const U64 known = x.run.code.stack_bytes,
            limit = std::max<U64>(std::min(x.run.launch.stack_limit, kMaxStackBytes), known);
  const bool fits =
      deepest <= kMaxStackBytes && (deepest <= known || (deepest - known) / frame(1) * frame(2) + frame(2) <= limit);
  x.set_predicate(op.result(), fits ? x.mask : 0);
  if (!fits) {
    x.report({.kind = Fault::Kind::out_of_bounds,
              .site = op.site,
              .count = 1,
              .thread = x.thread(x.first_lane()),
              .space = Space::local,
              .object_size = deepest > kMaxStackBytes ? kMaxStackBytes : limit});
    return x.abort(Outcome::End::stack_overflow);
  }
  std::vector<U32>& local = x.warp->local;
  local.resize(std::max<std::size_t>(local.size(), deepest / 4 * x.width));
  if (x.run.check_definedness) x.warp->defined_locals.resize(4 * local.size() / x.width);
}

void push(Executor& x, const Op& op) {
  x.warp->saved.resize(x.width);
  for (const unsigned lane : SetBits(x.mask))
    x.warp->saved[lane].push_back(x.lane_value(op.operand(0), static_cast<RegisterClass>(op.mode), lane));
}

void pop(Executor& x, const Op& op) {
  const auto kind = static_cast<RegisterClass>(op.mode);
  LaneMask bits = 0;
  for (const unsigned lane : SetBits(x.mask)) {
    const U64 value = x.warp->saved[lane].back();
    x.warp->saved[lane].pop_back();
    if (kind == RegisterClass::word) x.lanes<U32>(op.result())[lane] = static_cast<U32>(value);
    if (kind == RegisterClass::wide) x.lanes<U64>(op.result())[lane] = value;
    bits |= (value & 1) << lane;
  }
  if (kind == RegisterClass::predicate) x.set_predicate(op.result(), bits);
}

Address in_frame(const Builder& b, std::uint32_t offset) { return {b.frame_pointer, offset, Space::local}; }

Value load_slot(Builder& b, std::uint32_t offset, const ptx::Variable& shape) {
  if (!std::has_single_bit(shape.size) || shape.size > 8) throw Error("an argument has the wrong size");
  return emit_load(b, in_frame(b, offset), shape.size, 1, true)[0];
}

void store_slot(Builder& b, std::uint32_t offset, const ptx::Variable& shape, Value value) {
  if (!std::has_single_bit(shape.size) || shape.size > 8) throw Error("a result has the wrong size");
  emit_store(b, in_frame(b, offset), shape.size,
             {b.resize(value, shape.size == 8 ? RegisterClass::wide : RegisterClass::word, false)}, true);
}

void write_pinned(Builder& b, Value pinned, Value value) {
  b.copy(value);
  b.block().steps.back().writes = {pinned};
}

void call_system(Builder& b, const CallOperands& call, const SystemCall& system) {
  Values arguments;
  for (std::size_t i = call.results; i < call.operands.size(); ++i) {
    const std::uint32_t offset = b.frame.bytes + call.offsets[i];
    if (call.shapes[i].size == sizeof(Dim3)) {
      for (const std::uint32_t word : {0, 4, 8}) arguments.push_back(load_slot(b, offset + word, {.size = 4}));
    } else {
      arguments.push_back(load_slot(b, offset, call.shapes[i]));
    }
  }
  const Value result = system(b, arguments);
  if (call.results == 1 && result) store_slot(b, b.frame.bytes, call.shapes[0], result);
}

// The functions that a call may reach: the one that it names, or all that a pointer may hold and that fit it.
std::vector<ptx::Symbol> callees_of(Builder& b, const CallOperands& call, const std::optional<ptx::Symbol>& named) {
  ptx::Program& program = b.scope.loaded.program;
  std::vector<ptx::Symbol> callees = named ? std::vector{*named} : program.address_taken_functions();
  std::erase_if(callees, [&](ptx::Symbol callee) {
    if (!callee.is_function || program.function(callee).is_kernel) return true;
    return signature_offsets(program.function(callee).results, program.function(callee).parameters) != call.offsets;
  });
  if (named && callees.empty()) throw Error("its arguments do not fit {}", short_name(call.target->name));
  return callees;
}

void call_code(Builder& b, const CallOperands& call, const std::optional<ptx::Symbol>& named) {
  const SourceLine line = b.scope.kernel.locations[b.site().location].line;
  std::vector<std::pair<U32, U32>> callees;
  for (const ptx::Symbol callee : callees_of(b, call, named))
    callees.emplace_back(static_cast<U32>(function_address(callee)), b.scope.function_index(callee, line));
  const U32 key = b.scope.calls++;
  if (!callees.empty()) {
    write_pinned(b, b.scope.link, b.constant(key));
    write_pinned(b, b.scope.next_frame, b.compute("add.b32", {b.frame_pointer, b.constant(b.frame.bytes)}));
  }
  const Value pointer = named ? Value() : b.read(*call.target, ptx::kB32);
  IrBlock& block = b.end_block(named ? Exit::jump : Exit::indirect);
  block.condition = pointer;
  block.callees = std::move(callees);
  block.return_key = key;
  block.is_call = true;
  // The block that the call returns to holds only what restores the caller's registers.
  b.end_block(Exit::jump);
}

void call(Builder& b) {
  const CallOperands call(b.instruction(), b.body);
  // A variable that is an argument already lies in its place.
  const auto in_place = [&](std::size_t i) {
    if (!call.operands[i]->is(Kind::variable)) return false;
    if (b.frame.offsets[call.operands[i]->index] != b.frame.bytes + call.offsets[i])
      throw Error("passing one variable in several calls is not supported");
    return true;
  };
  for (std::size_t i = call.results; i < call.operands.size(); ++i) {
    if (!in_place(i))
      store_slot(b, b.frame.bytes + call.offsets[i], call.shapes[i], b.read(*call.operands[i], call.shapes[i].type));
  }
  const bool direct = call.target->is(Kind::symbol);
  const auto named = direct ? b.scope.loaded.program.resolve(b.instance.symbol.unit, call.target->name) : std::nullopt;
  // NVIDIA's device runtime has code of its own, which talks to a driver.
  if (direct && (!named || call.target->name.starts_with(kDeviceRuntimePrefix))) {
    const SystemCall system = system_call(call.target->name);
    if (system == nullptr)
      throw Error("the function {} is not part of the program's PTX, and is not supported",
                  short_name(call.target->name));
    call_system(b, call, system);
  } else {
    call_code(b, call, named);
  }
  for (std::size_t i = 0; i < call.results; ++i) {
    if (!in_place(i)) b.assign(*call.operands[i], load_slot(b, b.frame.bytes + call.offsets[i], call.shapes[i]));
  }
}

constexpr InstructionKind kInstructions[] = {
    {"call", call, "uni", true},
    {"ret", leave_function, "uni", true},
};

}  // namespace

void enter_function(Builder& b) {
  b.frame_pointer = b.constant(0);
  if (b.function.is_kernel) return;
  b.frame_pointer = b.copy(b.scope.next_frame);
  b.return_key = b.copy(b.scope.link);
  const Value fits = b.temporary(RegisterClass::predicate);
  b.emit(reserve_stack, {fits}, {b.frame_pointer, b.constant(b.frame.bytes), b.constant(least_frame_on_a_card(b))})
      .mode = b.frame.bytes_with_arguments;
  // The function's first instruction stands for its entry.
  if (!b.body.instructions.empty()) b.block().steps.back().op.site = b.block().first_site;
  b.end_block(Exit::branch).condition = fits;
  b.end_block(Exit::finish, false);
  b.ir.blocks[0].taken = 2;
  for (const auto& [variable, reg] : b.body.register_of_parameter) {
    if (variable >= b.function.results.size())
      b.assign({.kind = Kind::reg, .index = reg}, load_slot(b, *b.frame.offsets[variable], b.body.variables[variable]));
  }
}

void leave_function(Builder& b) {
  if (b.function.is_kernel) {
    b.end_block(Exit::finish, false);
    return;
  }
  for (const auto& [variable, reg] : b.body.register_of_parameter) {
    const ptx::Variable& shape = b.body.variables[variable];
    if (variable < b.function.results.size())
      store_slot(b, *b.frame.offsets[variable], shape, b.read({.kind = Kind::reg, .index = reg}, shape.type));
  }
  IrBlock& block = b.end_block(Exit::indirect, false);
  block.condition = b.return_key;
  block.returns = true;
}

void preserve_across_call(const IrKernel& ir, IrFunction& function, std::uint32_t block, Value value) {
  IrBlock& before = function.blocks[block];
  Op op{.run = push,
        .mode = static_cast<U32>(ir.values[value.id].kind),
        .site = before.end_site - 1,
        .taint = TaintRule::opaque};
  before.steps.push_back({op, {}, {value}});
  op.run = pop;
  std::vector<Step>& after = function.blocks[before.next].steps;
  after.insert(after.begin(), {op, {value}, {}});
}

Family call_instructions() { return kInstructions; }

}  // namespace stridescope::engine
