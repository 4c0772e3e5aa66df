#include "engine/lower_ptx/frame.hpp"

#include <algorithm>
#include <set>

#include "engine/interpret/state.hpp"
#include "engine/lower_ptx/kernel_scope.hpp"
#include "support/bits.hpp"
#include "support/error.hpp"

namespace stridescope::engine {

using Kind = ptx::Operand::Kind;

CallOperands::CallOperands(const ptx::Instruction& call, const ptx::Body& body) {
  for (const ptx::Operand& operand : call.operands) {
    if (!operand.is(Kind::list)) {
      if (target == nullptr) target = &operand;
      continue;
    }
    for (const ptx::Operand& element : operand.elements) {
      operands.push_back(&element);
      const ptx::Type type = element.is(Kind::reg) ? body.registers[element.index] : ptx::kB32;
      shapes.push_back(element.is(Kind::variable)
                           ? body.variables[element.index]
                           : ptx::Variable{.type = type, .size = type.bytes(), .alignment = type.bytes()});
    }
    if (target == nullptr) results = operands.size();
  }
  if (target == nullptr) throw Error("PTX line {}: the call names no function", call.line);
  offsets = signature_offsets({}, shapes);
}

Frame::Frame(const ptx::Function& function, const ptx::Body& body) : offsets(body.variables.size()) {
  const std::vector<std::uint32_t> signature = signature_offsets(function.results, function.parameters);
  std::copy(signature.begin(), signature.end() - 1, offsets.begin());
  std::map<std::uint32_t, std::uint32_t> arguments;
  std::uint32_t argument_bytes = 0;
  for (const ptx::Instruction& instruction : body.instructions) {
    if (instruction.name != "call") continue;
    const CallOperands call(instruction, body);
    argument_bytes = std::max(argument_bytes, call.offsets.back());
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
      if (call.operands[i]->is(Kind::variable) && !offsets[call.operands[i]->index])
        arguments.emplace(call.operands[i]->index, call.offsets[i]);
    }
  }
  std::uint64_t end = function.is_kernel ? 0 : std::max(signature.back(), 1U);
  for (std::uint32_t i = 0; i < body.variables.size(); ++i) {
    const ptx::Variable& variable = body.variables[i];
    if (offsets[i] || arguments.contains(i) || (variable.space != Space::local && variable.space != Space::parameter))
      continue;
    offsets[i] = static_cast<std::uint32_t>(round_up(end, variable.alignment));
    end = *offsets[i] + variable.size;
    if (end > kMaxStackBytes)
      throw Error("'{}' needs more than the 512 KiB of local memory that a thread may have", function.name);
  }
  bytes = static_cast<std::uint32_t>(round_up(end, 16));
  bytes_with_arguments = bytes + static_cast<std::uint32_t>(round_up(argument_bytes, 16));
  for (const auto& [variable, offset] : arguments) offsets[variable] = bytes + offset;
}

void split_local_arrays(const ptx::Body& body, const Frame& frame, std::vector<Variable>& variables,
                        OriginRoots& roots) {
  const auto depot = std::ranges::find_if(
      body.variables, [](const ptx::Variable& variable) { return variable.name.starts_with("__local_depot"); });
  if (depot == body.variables.end() || depot->space != Space::local) return;
  const auto depot_index = static_cast<std::uint32_t>(depot - body.variables.begin());
  std::set<std::uint32_t> frame_registers;
  std::map<std::uint64_t, std::vector<std::uint32_t>> starts;
  for (std::uint32_t index = 0; index < body.instructions.size(); ++index) {
    const ptx::Instruction& in = body.instructions[index];
    if (in.operands.size() < 2 || !in.operands[0].is(Kind::reg)) continue;
    const ptx::Operand& source = in.operands[1];
    const bool from_frame = source.is(Kind::reg) && frame_registers.contains(source.index);
    if ((in.name == "mov" && source.is(Kind::variable) && source.index == depot_index) ||
        (in.name == "cvta" && from_frame)) {
      frame_registers.insert(in.operands[0].index);
    } else if (in.name == "add" && in.has("u64") && from_frame && in.operands.back().is(Kind::integer)) {
      const auto start = static_cast<std::uint64_t>(in.operands.back().value);
      if (start < depot->size) starts[start].push_back(index);
    }
  }
  for (auto start = starts.begin(); start != starts.end(); ++start) {
    const std::uint64_t end = std::next(start) == starts.end() ? depot->size : std::next(start)->first;
    for (const std::uint32_t index : start->second) {
      roots.of_instruction[index] = {Origin::Kind::variable, static_cast<std::uint32_t>(variables.size())};
    }
    variables.push_back(
        {std::string(depot->name), {}, Space::local, *frame.offsets[depot_index] + start->first, end - start->first});
  }
}

}  // namespace stridescope::engine
