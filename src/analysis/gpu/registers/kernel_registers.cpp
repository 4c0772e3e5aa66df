#include "analysis/gpu/registers/kernel_registers.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/gpu/registers/liveness.hpp"
#include "ptx/parser.hpp"
#include "support/error.hpp"
#include "support/library_files.hpp"
#include "toolchain/nvidia/life_ranges.hpp"

namespace stridescope::analysis {
namespace {

using toolchain::RegisterState;

// The innermost place that is the user's, or else the outermost.
SourceLine place_of(const ptx::Instruction& instruction, const ptx::Body& body, const ptx::Unit& unit) {
  SourceLine where;
  std::size_t depth = 0;
  for (std::uint32_t at = instruction.position; at < body.positions.size() && depth++ < body.positions.size();
       at = body.positions[at].inlined_at) {
    const ptx::Position& position = body.positions[at];
    if (position.line == 0 || !unit.files.contains(position.file)) continue;
    where = {unit.files.at(position.file), static_cast<int>(position.line)};
    if (!is_library_file(where.file)) break;
  }
  return where;
}

void add_registers(const ptx::Operand& operand, std::vector<std::uint32_t>& registers) {
  if (operand.is(ptx::Operand::Kind::reg)) registers.push_back(operand.index);
  for (const ptx::Operand& element : operand.elements) add_registers(element, registers);
}

// The instructions, without what follows each. One that was moved loses its line, and takes that of its latest operand,
// or else that of the one before it.
std::vector<ValueFlow::Step> steps_of(const ptx::Body& body, const ptx::Unit& unit) {
  std::vector<ValueFlow::Step> steps;
  std::vector<SourceLine> made(body.registers.size());
  for (const ptx::Instruction& instruction : body.instructions) {
    ValueFlow::Step step{place_of(instruction, body, unit)};
    for (const ptx::Operand& operand : instruction.operands) {
      const bool is_result = &operand == instruction.operands.data() && !operand.is(ptx::Operand::Kind::address);
      add_registers(operand, is_result ? step.writes : step.reads);
    }
    if (step.where.line == 0) {
      for (const std::uint32_t value : step.reads) step.where = std::max(step.where, made[value]);
    }
    for (const std::uint32_t value : step.writes) made[value] = step.where;
    if (step.where.line == 0 && !steps.empty()) step.where = steps.back().where;
    steps.push_back(std::move(step));
  }
  return steps;
}

// The source of each instruction of the machine code. One that has none takes that of the one before it.
std::vector<SourceLine> places_of(const toolchain::CodeSection& code, std::string_view ptx) {
  const ptx::Unit unit = ptx::parse_unit(ptx);
  std::map<std::uint32_t, const ptx::Function*> unread;
  for (const ptx::Function& function : unit.functions) unread[function.line] = &function;
  std::map<std::uint32_t, SourceLine> by_ptx_line;
  std::vector<SourceLine> places;
  for (const toolchain::Instruction& instruction : code.instructions) {
    auto owner = unread.upper_bound(instruction.ptx_line);
    if (owner != unread.begin() && (--owner)->second != nullptr) {
      const ptx::Body body = ptx::parse_body(*std::exchange(owner->second, nullptr));
      for (std::size_t i = 0; const ValueFlow::Step& step : steps_of(body, unit))
        by_ptx_line[body.instructions[i++].line] = step.where;
    }
    const SourceLine& where = by_ptx_line[instruction.ptx_line];
    places.push_back(where.line != 0 || places.empty() ? where : SourceLine(places.back()));
  }
  return places;
}

bool is_written(RegisterState state) { return state == RegisterState::written || state == RegisterState::rewritten; }
bool is_read(RegisterState state) { return state == RegisterState::read || state == RegisterState::rewritten; }

profile::RegisterUse from_life_ranges(const toolchain::AssembleRequest& request) {
  const auto code = toolchain::assemble(request);
  if (!code->sections.contains(request.entry)) return {};
  const toolchain::CodeSection& section = code->sections.at(request.entry);
  const std::vector<toolchain::LiveRegisters> rows = toolchain::life_ranges(request);
  const std::vector<SourceLine> places = places_of(section, request.ptx);
  std::vector<profile::LineRegisters> counts;
  for (std::size_t i = 0; i < std::min(rows.size(), places.size()); ++i)
    counts.push_back({places[i], static_cast<double>(rows[i].count)});
  if (counts.empty()) return {};

  const auto peak =
      static_cast<std::size_t>(std::ranges::max_element(counts, {}, &profile::LineRegisters::live) - counts.begin());
  const auto state = [&](std::size_t row, std::size_t index) {
    return index < rows[row].states.size() ? rows[row].states[index] : RegisterState::dead;
  };
  std::vector<profile::HeldValue> held;
  for (std::size_t index = 0; index < rows[peak].states.size(); ++index) {
    if (state(peak, index) == RegisterState::dead) continue;
    // A move only carries the value of the register that it reads.
    std::size_t made = peak;
    for (std::size_t carrier = index; made > 0; --made) {
      if (!is_written(state(made, carrier))) continue;
      const toolchain::Instruction& writer = section.instructions[made];
      const auto source = std::ranges::find(rows[made].states, RegisterState::read);
      if ((writer.mnemonic() != "MOV" && !writer.has_modifier("MOV")) || source == rows[made].states.end()) break;
      carrier = static_cast<std::size_t>(source - rows[made].states.begin());
    }
    std::size_t last_use = peak;
    for (std::size_t row = peak + 1; row < counts.size() && state(row, index) != RegisterState::written; ++row) {
      if (is_read(state(row, index))) last_use = row;
    }
    // The first instruction sets up the stack pointer, which no line of the source has made.
    held.push_back({made == 0 ? "the stack pointer" : "", places[made], places[made == 0 ? 0 : last_use], 1});
  }
  return summarise(counts, peak, held);
}

profile::RegisterUse from_ptx(std::string_view ptx, std::string_view kernel) {
  const ptx::Unit unit = ptx::parse_unit(ptx);
  const auto function = std::ranges::find(unit.functions, kernel, &ptx::Function::name);
  if (function == unit.functions.end()) return {};
  const ptx::Body body = ptx::parse_body(*function);
  ValueFlow flow{std::vector<ValueFlow::Value>(body.registers.size()), steps_of(body, unit)};
  for (std::uint32_t i = 0; i < flow.steps.size(); ++i) {
    const ptx::Instruction& instruction = body.instructions[i];
    for (const ptx::Operand& operand : instruction.operands) {
      if (operand.is(ptx::Operand::Kind::label) && body.labels[operand.index].instruction < flow.steps.size())
        flow.steps[i].next.push_back(body.labels[operand.index].instruction);
    }
    const bool leaves = instruction.name == "bra" || instruction.name == "ret" || instruction.name == "exit";
    if ((!leaves || instruction.guard) && i + 1 < flow.steps.size()) flow.steps[i].next.push_back(i + 1);
  }
  // Only what differs between lanes takes vector registers.
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < flow.steps.size(); ++i) {
      const ptx::Instruction& instruction = body.instructions[i];
      const auto names_lane = [](const ptx::Operand& operand) {
        return operand.name == "%tid" || operand.name == "%laneid";
      };
      const bool varies =
          std::ranges::any_of(instruction.operands, names_lane) || instruction.name == "atom" ||
          instruction.name == "call" ||
          (!instruction.types.empty() && !instruction.types.front().is_integer() && !instruction.has("param")) ||
          std::ranges::any_of(flow.steps[i].reads,
                              [&](std::uint32_t value) { return flow.values[value].registers != 0; });
      for (const std::uint32_t value : flow.steps[i].writes) {
        const std::uint32_t registers =
            varies && !body.registers[value].is_predicate() ? (body.registers[value].bits() + 31) / 32 : 0;
        if (registers <= flow.values[value].registers) continue;
        flow.values[value].registers = registers;
        changed = true;
      }
    }
  }
  return live_registers(flow);
}

}  // namespace

profile::RegisterUse allocated_registers(const toolchain::AssembleRequest& request) {
  try {
    return from_life_ranges(request);
  } catch (const Error&) {
    // nvdisasm gives no life ranges for a kernel that has all 255 registers.
    return virtual_registers(request.ptx, request.entry);
  }
}

profile::RegisterUse virtual_registers(std::string_view ptx, std::string_view kernel) {
  try {
    return from_ptx(ptx, kernel);
  } catch (const Error&) {
    return {};  // ptxas takes PTX that our parser does not, and its figures stand without lines.
  }
}

}  // namespace stridescope::analysis
