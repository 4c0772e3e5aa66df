#include "engine/lower_ptx/dataflow.hpp"

namespace stridescope::engine {

bool has_result(const ptx::Instruction& instruction) {
  const std::string_view name = instruction.name;
  if (instruction.operands.empty() || instruction.operands[0].is(ptx::Operand::Kind::address)) return false;
  if (name == "bar" || name == "barrier") return instruction.has("red");
  if (name == "call") return instruction.operands[0].is(ptx::Operand::Kind::list);
  return name != "brx" && name != "nanosleep";
}

Dataflow::Dataflow(const ptx::Body& body) : writers(body.registers.size()), readers(body.registers.size()) {
  std::vector<bool> labelled(body.instructions.size());
  for (const ptx::Label& label : body.labels) {
    if (label.instruction < labelled.size()) labelled[label.instruction] = true;
  }
  std::uint32_t current = 0;
  for (std::uint32_t index = 0; index < body.instructions.size(); ++index) {
    const ptx::Instruction& instruction = body.instructions[index];
    current += labelled[index] ? 1 : 0;
    stretch.push_back(current);
    current += instruction.name == "bra" || instruction.name == "brx" || instruction.name == "call" ? 1 : 0;
    if (instruction.guard) each_register(*instruction.guard, [&](std::uint32_t reg) { readers[reg].push_back(index); });
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      auto& lists = i == 0 && has_result(instruction) ? writers : readers;
      each_register(instruction.operands[i], [&](std::uint32_t reg) { lists[reg].push_back(index); });
    }
  }
}

}  // namespace stridescope::engine
