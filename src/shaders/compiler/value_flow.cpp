// The driver's machine code has no lines and no names, so they are taken from the SPIR-V. A variable counts as one
// value, and only what differs between lanes takes vector registers.
#include <algorithm>
#include <map>
#include <set>
#include <spirv-tools/optimizer.hpp>
#include <spirv/unified1/spirv.hpp>
#include <utility>

#include "shaders/compiler/spirv.hpp"

namespace stridescope::shaders {
namespace {

using analysis::ValueFlow;
using Id = std::uint32_t;

struct Instruction {
  spv::Op opcode;
  Id type, result;
  std::vector<Id> ids;                 // Its other operands that are ids,
  std::vector<std::uint32_t> numbers;  // and those that are not.
  std::string text;
};

std::vector<Instruction> instructions_of(const Spirv& code) {
  const auto add = [](void* list, const spv_parsed_instruction_t* parsed) {
    Instruction instruction{static_cast<spv::Op>(parsed->opcode), parsed->type_id, parsed->result_id};
    for (std::uint16_t i = 0; i < parsed->num_operands; ++i) {
      const spv_parsed_operand_t& operand = parsed->operands[i];
      const std::uint32_t* words = parsed->words + operand.offset;
      if (operand.type == SPV_OPERAND_TYPE_ID) {
        instruction.ids.push_back(*words);
      } else if (operand.type == SPV_OPERAND_TYPE_LITERAL_STRING) {
        instruction.text = reinterpret_cast<const char*>(words);
      } else if (operand.type != SPV_OPERAND_TYPE_TYPE_ID && operand.type != SPV_OPERAND_TYPE_RESULT_ID) {
        instruction.numbers.push_back(*words);
      }
    }
    static_cast<std::vector<Instruction>*>(list)->push_back(std::move(instruction));
    return SPV_SUCCESS;
  };
  std::vector<Instruction> instructions;
  spvBinaryParse(spvContextCreate(SPV_ENV_UNIVERSAL_1_6), &instructions, code.data(), code.size(), nullptr, add,
                 nullptr);
  return instructions;
}

Spirv inlined(const Spirv& code) {
  spvtools::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
  optimizer.RegisterPass(spvtools::CreateWrapOpKillPass())
      .RegisterPass(spvtools::CreateDeadBranchElimPass())
      .RegisterPass(spvtools::CreateMergeReturnPass())
      .RegisterPass(spvtools::CreateInlineExhaustivePass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  Spirv result;
  return optimizer.Run(code.data(), code.size(), &result, options) ? result : code;
}

class Builder {
 public:
  Builder(const Spirv& code, const std::string& entry) : instructions_(instructions_of(code)) {
    Id main = 0, function = 0;
    for (const Instruction& instruction : instructions_) {
      if (instruction.opcode == spv::OpEntryPoint && instruction.text == entry) main = instruction.ids.front();
      if (instruction.opcode == spv::OpFunction) function = instruction.result;
      declare(instruction);
      if (function != 0 && function == main) add_step(instruction);
    }
    for (const auto& [step, label] : jumps_) flow.steps[step].next.push_back(starts_.at(label));
    for (const auto& [value, label] : merged_) flow.steps[ends_.at(label)].reads.push_back(value_of(value));
    spread_variation();
  }

  ValueFlow flow;

 private:
  void declare(const Instruction& instruction) {
    if (instruction.result != 0) defined_[instruction.result] = &instruction;
    const auto& [opcode, type, result, ids, numbers, text] = instruction;
    if (opcode == spv::OpName) names_[ids[0]] = text;
    if (opcode == spv::OpTypeInt || opcode == spv::OpTypeFloat) widths_[result] = (numbers[0] + 31) / 32;
    if (opcode == spv::OpTypeVector || opcode == spv::OpTypeMatrix) widths_[result] = widths_[ids[0]] * numbers[0];
    if (opcode == spv::OpTypeArray && !defined_.at(ids[1])->numbers.empty())
      widths_[result] = widths_[ids[0]] * defined_.at(ids[1])->numbers[0];
    if (opcode == spv::OpTypePointer) widths_[result] = widths_[ids[0]];
    for (const Id member : opcode == spv::OpTypeStruct ? ids : std::vector<Id>()) widths_[result] += widths_[member];
  }

  static bool is_chain(const Instruction& instruction) {
    return instruction.opcode == spv::OpAccessChain || instruction.opcode == spv::OpInBoundsAccessChain;
  }

  std::uint32_t storage_of(Id pointer) const {
    const Instruction& type = *defined_.at(defined_.at(pointer)->type);
    return type.opcode == spv::OpTypePointer ? type.numbers[0] : std::uint32_t{spv::StorageClassMax};
  }
  bool is_in_registers(Id pointer) const {
    return storage_of(pointer) == spv::StorageClassFunction || storage_of(pointer) == spv::StorageClassPrivate;
  }

  std::uint32_t value_of(Id id) {
    const auto [entry, is_new] = values_.try_emplace(id, flow.values.size());
    if (!is_new) return entry->second;
    const Instruction* made = defined_.contains(id) ? defined_.at(id) : nullptr;
    // glslang passes arguments through variables of this name.
    flow.values.push_back({names_[id] == "param" ? "" : names_[id]});
    const bool has_value =
        made != nullptr && made->type != 0 && (storage_of(id) == spv::StorageClassMax || is_in_registers(id));
    sizes_.push_back(has_value ? widths_[made->type] : 0);
    return entry->second;
  }

  // A part of a variable, or a copy of it that was loaded, stands for the variable and for the indices that chose it.
  void read(Id id, ValueFlow::Step& step) {
    const Instruction* made = defined_.contains(id) ? defined_.at(id) : nullptr;
    if (made != nullptr && (is_chain(*made) || is_copy(*made))) {
      for (const Id part : made->ids) read(part, step);
    } else if (made != nullptr && made->type != 0) {
      step.reads.push_back(value_of(id));
      if (storage_of(id) == spv::StorageClassInput) varying_.insert(value_of(id));
    }
  }

  bool is_copy(const Instruction& instruction) const {
    return instruction.opcode == spv::OpLoad && is_in_registers(instruction.ids[0]);
  }

  void add_step(const Instruction& instruction) {
    const auto& [opcode, type, result, ids, numbers, text] = instruction;
    if (opcode == spv::OpLine) where_ = {defined_.at(ids[0])->text, static_cast<int>(numbers[0])};
    if (opcode == spv::OpLine || opcode == spv::OpFunction || opcode == spv::OpFunctionEnd ||
        opcode == spv::OpVariable || is_chain(instruction) || is_copy(instruction))
      return;
    const auto index = static_cast<std::uint32_t>(flow.steps.size());
    if (opcode == spv::OpLabel) {
      starts_[label_ = result] = index;
    } else if (index > 0) {
      flow.steps.back().next.push_back(index);
    }
    ends_[label_] = index;
    ValueFlow::Step step{where_};
    if (opcode == spv::OpPhi) {
      for (std::size_t i = 0; i + 1 < ids.size(); i += 2) merged_.emplace_back(ids[i], ids[i + 1]);
      varying_.insert(value_of(result));
    } else if (opcode == spv::OpStore && is_in_registers(ids[0])) {
      Id variable = ids[0];
      while (is_chain(*defined_.at(variable))) variable = defined_.at(variable)->ids[0];
      if (variable != ids[0]) read(ids[0], step);
      read(ids[1], step);
      step.writes.push_back(value_of(variable));
    } else {
      for (const Id id : ids) read(id, step);
    }
    const bool jumps = opcode == spv::OpBranch || opcode == spv::OpBranchConditional || opcode == spv::OpSwitch;
    for (std::size_t i = opcode == spv::OpBranch ? 0 : 1; jumps && i < ids.size(); ++i)
      jumps_.emplace_back(index, ids[i]);
    if (type != 0) step.writes.push_back(value_of(result));
    // A texel always arrives in vector registers.
    if (type != 0 && opcode >= spv::OpImageSampleImplicitLod && opcode <= spv::OpImageRead)
      varying_.insert(value_of(result));
    flow.steps.push_back(std::move(step));
  }

  void spread_variation() {
    for (bool changed = true; std::exchange(changed, false);) {
      for (const ValueFlow::Step& step : flow.steps) {
        if (std::ranges::none_of(step.reads, [&](std::uint32_t value) { return varying_.contains(value); })) continue;
        for (const std::uint32_t value : step.writes) changed |= varying_.insert(value).second;
      }
    }
    for (const std::uint32_t value : varying_) flow.values[value].registers = sizes_[value];
  }

  std::vector<Instruction> instructions_;
  std::map<Id, const Instruction*> defined_;
  std::map<Id, std::string> names_;
  std::map<Id, std::uint32_t> widths_;         // Of types, in registers.
  std::map<Id, std::uint32_t> values_;         // In the flow.
  std::map<Id, std::uint32_t> starts_, ends_;  // The first and last step of each block.
  std::vector<std::uint32_t> sizes_;
  std::set<std::uint32_t> varying_;
  std::vector<std::pair<std::uint32_t, Id>> jumps_;
  std::vector<std::pair<Id, Id>> merged_;  // A phi's operand, and the block that it comes from.
  SourceLine where_;
  Id label_ = 0;
};

}  // namespace

ValueFlow value_flow(const Spirv& with_names, const std::string& entry) {
  return Builder(inlined(with_names), entry).flow;
}

}  // namespace stridescope::shaders
