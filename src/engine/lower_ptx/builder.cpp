// Walks a function's instructions and divides them into blocks.
#include "engine/lower_ptx/builder.hpp"

#include <algorithm>

#include "engine/instructions/calls.hpp"
#include "engine/instructions/table.hpp"
#include "engine/lower_ptx/site_kinds.hpp"

namespace stridescope::engine {

using Kind = ptx::Operand::Kind;

Builder::Builder(KernelScope& scope, std::uint32_t function)
    : scope(scope),
      instance(scope.instances[function]),
      function(scope.loaded.program.function(instance.symbol)),
      body(scope.loaded.program.body(instance.symbol)),
      flow(body),
      frame(this->function, body),
      fusion(scope.find_fusions(instance.symbol.unit, body, flow)),
      registers_(body.registers.size()) {}

void Builder::find_pointer_origins() {
  OriginRoots roots{[&](const ptx::Operand& name) {
    const std::optional<std::uint32_t> variable = variable_of(name);
    return variable ? Origin{Origin::Kind::variable, *variable} : Origin{};
  }};
  for (std::uint32_t i = 0; function.is_kernel && i < body.instructions.size(); ++i) {
    const ptx::Instruction& in = body.instructions[i];
    if (in.name != "ld" || in.operands.size() != 2 || in.types.size() != 1 || in.types[0].bits() != 64 ||
        !in.operands[0].is(Kind::reg) || !in.operands[1].is(Kind::address))
      continue;
    const ptx::Operand& name = in.operands[1].elements[0];
    if (name.is(Kind::variable) && name.index < function.parameters.size()) {
      roots.of_instruction[i] = {Origin::Kind::parameter,
                                 static_cast<std::uint32_t>(*frame.offsets[name.index] + in.operands[1].value)};
    }
  }
  if (function.is_kernel) split_local_arrays(body, frame, scope.kernel.variables, roots);
  origins_ = find_origins(body, flow, roots);
}

IrFunction Builder::build() {
  find_pointer_origins();
  const ptx::Unit& unit = scope.loaded.program.units()[instance.symbol.unit];
  const std::vector<std::uint32_t> locations = scope.locations.of(body, unit, instance.caller);
  ir.frame_bytes = frame.bytes;
  ir.stack_bytes = frame.bytes_with_arguments;
  const auto first_site = static_cast<std::uint32_t>(scope.kernel.sites.size());
  ir.blocks.push_back({.first_site = first_site, .end_site = first_site});
  for (const ptx::Label& label : body.labels) {
    if (label.instruction != ptx::kNone) label_blocks_.emplace(label.instruction, kNoIndex);
  }
  enter_function(*this);
  for (index = 0; index <= body.instructions.size(); ++index) {
    if (const auto label = label_blocks_.find(index); label != label_blocks_.end()) {
      if (label->second == kNoIndex) label->second = new_block();
      block().next = label->second;
      continue_in(label->second);
    }
    if (index < body.instructions.size()) decode_instruction(locations[index]);
  }
  leave_function(*this);
  ir.blocks.pop_back();
  return std::move(ir);
}

void Builder::decode_instruction(std::uint32_t location) {
  Kernel& kernel = scope.kernel;
  kernel.sites.push_back({.opcode = instruction().opcode(),
                          .unit = instance.symbol.unit,
                          .ptx_line = instruction().line,
                          .location = location});
  classify(instruction(), site());
  block().end_site = static_cast<std::uint32_t>(kernel.sites.size());
  const std::uint32_t first_block = current_;
  const std::size_t first_step = block().steps.size();
  try {
    expand();
    record_registers(first_block, first_step);
  } catch (const Error& error) {
    const SourceLine& line = kernel.locations[location].line;
    const std::string place =
        line.line != 0 ? fmt::format("{}:{}", line.file, line.line) : fmt::format("PTX line {}", instruction().line);
    scope.problems.push_back(fmt::format("{}: {}: {}", place, site().opcode, error.what()));
  }
  guard_ = {};
}

void Builder::add_site(std::string opcode, SiteKind kind) {
  scope.kernel.sites.push_back(
      {.opcode = std::move(opcode), .unit = site().unit, .ptx_line = site().ptx_line, .location = site().location});
  site().kind = kind;
  block().end_site = static_cast<std::uint32_t>(scope.kernel.sites.size());
}

void Builder::expand() {
  const InstructionKind& kind = instruction_kind(instruction());
  if (const auto& guard = instruction().guard) {
    ptx::Operand plain = *guard;
    guard_negated_ = std::exchange(plain.negated, false);
    const Value predicate = read(plain, ptx::kPredicate);
    const bool overwritten = plain.is(Kind::reg) && std::ranges::binary_search(flow.writers[plain.index], index);
    guard_ = overwritten ? copy(predicate) : predicate;
  }
  if (!guard_ || !kind.needs_whole_path) return kind.expand(*this);

  // Lanes wait or leave as whole paths, so the guard becomes a branch around the instruction.
  const std::uint32_t before = current_;
  std::tie(block().condition, block().negated) = take_guard();
  block().negated = !block().negated;
  end_block(Exit::branch).end_site -= 1;
  block().first_site -= 1;
  kind.expand(*this);
  end_block(Exit::jump);
  ir.blocks[before].taken = current_;
}

void Builder::record_registers(std::uint32_t first_block, std::size_t first_step) {
  const auto note = [&](std::vector<std::uint32_t>& list, Value value) {
    if (value && scope.ir.values[value.id].role == ValueInfo::Role::declared &&
        std::ranges::find(list, value.id) == list.end())
      list.push_back(value.id);
  };
  const auto note_block = [&](const IrBlock& made, std::size_t from) {
    for (const Step& step : std::span(made.steps).subspan(from)) {
      for (const Value value : step.writes) note(site().writes, value);
      for (const Value value : step.reads) note(site().reads, value);
      note(site().reads, step.guard);
    }
    note(site().reads, made.condition);
  };
  note_block(ir.blocks[first_block], first_step);
  if (current_ == first_block) return;
  // The blocks that one instruction makes are the last ones, and none of those belongs to a label.
  std::uint32_t made = current_;
  while (made > first_block && ir.blocks[made].first_site + 1 >= scope.kernel.sites.size())
    note_block(ir.blocks[made--], 0);
}

std::uint32_t Builder::new_block() {
  ir.blocks.emplace_back();
  return static_cast<std::uint32_t>(ir.blocks.size() - 1);
}

void Builder::continue_in(std::uint32_t next) {
  current_ = next;
  block().first_site = block().end_site = static_cast<std::uint32_t>(scope.kernel.sites.size());
}

std::uint32_t Builder::label_block(const ptx::Operand& label) {
  if (!label.is(Kind::label) || body.labels[label.index].instruction == ptx::kNone)
    throw Error("its target is not a label");
  std::uint32_t& target = label_blocks_[body.labels[label.index].instruction];
  if (target == kNoIndex) target = new_block();
  return target;
}

IrBlock& Builder::end_block(Exit exit, bool falls_through) {
  const std::uint32_t ended = current_;
  continue_in(new_block());
  ir.blocks[ended].exit = exit;
  if (falls_through) ir.blocks[ended].next = current_;
  return ir.blocks[ended];
}

void Builder::open_gate(Gate gate, Value gate_operand, Value exchanged) {
  IrBlock& before = end_block(Exit::jump);
  if (before.end_site > before.first_site) block().first_site = --before.end_site;
  block().gate = gate;
  block().gate_operand = gate_operand;
  block().exchanged = exchanged;
}

}  // namespace stridescope::engine
