// Which pipe each instruction takes. validation/h100/probe_mechanisms.cu times one or more of every group.
#include "analysis/gpu/cost/schedule/opcodes.hpp"

#include <algorithm>
#include <map>
#include <string_view>

#include "analysis/gpu/cost/schedule/matrix_shapes.hpp"
#include "support/text.hpp"

namespace stridescope::analysis {
namespace {

using device::Pipe;
using engine::AccessKind;
using engine::Space;

struct Group {
  Pipe pipe;
  Unit unit;
  std::string_view mnemonics;
};

// The rest take the ALU, or the uniform pipe if they begin with U.
constexpr Group kMachineGroups[] = {
    {Pipe::fp32, Unit::arithmetic, "FFMA FMUL FADD FFMA32I FMUL32I FADD32I FSWZADD"},
    {Pipe::multiply, Unit::arithmetic, "IMAD IMUL IDP VIADD"},
    {Pipe::fp16, Unit::arithmetic, "HFMA2 HADD2 HMUL2 HSET2 HSETP2"},
    {Pipe::fp64, Unit::arithmetic, "DFMA DADD DMUL DSETP"},
    {Pipe::special, Unit::special, "MUFU POPC FLO BREV F2I I2F F2F I2I FRND FCHK"},
    {Pipe::special, Unit::reduction, "REDUX"},
    {Pipe::tensor, Unit::special, "HMMA IMMA DMMA BMMA HGMMA IGMMA QGMMA"},
    {Pipe::uniform, Unit::arithmetic, "R2UR VOTEU"},
    {Pipe::uniform, Unit::shuffle, "S2R S2UR"},
    {Pipe::branch, Unit::arithmetic,
     "BRA BRX JMP JMX BSSY BSYNC BREAK BMOV CALL RET EXIT WARPSYNC YIELD NANOSLEEP BPT"},
    {Pipe::other, Unit::arithmetic, "NOP DEPBAR ERRBAR CGAERRBAR CCTL ENDCOLLECTIVE"},
    {Pipe::other, Unit::copy_group, "LDGDEPBAR"},
    {Pipe::memory, Unit::access, "LDG STG LDS STS LDL STL LD ST LDSM STSM LDGSTS ATOM ATOMG ATOMS RED REDG"},
    {Pipe::memory, Unit::shuffle, "SHFL MOVM"},
    {Pipe::memory, Unit::mbarrier, "SYNCS"},
    {Pipe::memory, Unit::texture, "TEX TLD TLD4 TXD TXQ SULD SUST"},
    {Pipe::constant, Unit::parameter, "LDC"},
    {Pipe::constant, Unit::match, "MATCH"},
    {Pipe::constant, Unit::barrier, "BAR"},
    {Pipe::constant, Unit::fence, "MEMBAR"},
};

Step step_of(const engine::Site& site) {
  using enum engine::SiteKind;
  if (site.is(multiply)) return {.pipe = Pipe::multiply};
  if (site.is(divide, remainder, root, reciprocal_root, reciprocal, transcendental))
    return {.pipe = Pipe::special, .unit = Unit::special};
  if (site.is(matrix_product)) return {.pipe = Pipe::tensor, .unit = Unit::special};
  if (site.is(branch, indirect_branch, call, leave, exit)) return {.pipe = Pipe::branch};
  if (site.is(shuffle, warp_reduce, match)) return {.pipe = Pipe::memory, .unit = Unit::shuffle};
  if (site.is(texture, surface)) return {.pipe = Pipe::memory, .unit = Unit::texture};
  if (site.is(barrier)) return {.pipe = Pipe::constant, .unit = Unit::barrier};
  if (site.is(fence)) return {.pipe = Pipe::constant, .unit = Unit::fence};
  return {.pipe = Pipe::alu};
}

using GroupIndex = std::map<std::string_view, const Group*>;

const GroupIndex* index_of(std::span<const Group> groups) {
  auto* index = new GroupIndex;  // Never freed, since a program may launch kernels while it exits.
  for (const Group& group : groups) {
    for (const std::string_view mnemonic : split(group.mnemonics, ' ')) index->emplace(mnemonic, &group);
  }
  return index;
}

Step step_of(const GroupIndex& index, std::string_view mnemonic) {
  const auto found = index.find(mnemonic);
  if (found == index.end()) return {.pipe = mnemonic.starts_with('U') ? Pipe::uniform : Pipe::alu};
  return {.pipe = found->second->pipe, .unit = found->second->unit};
}

std::uint8_t access_width(const toolchain::Instruction& instruction) {
  constexpr std::pair<std::string_view, std::uint8_t> kWidths[] = {{"128", 16}, {"64", 8},  {"F64", 8}, {"S64", 8},
                                                                   {"U16", 2},  {"S16", 2}, {"U8", 1},  {"S8", 1}};
  for (const auto& [modifier, bytes] : kWidths) {
    if (instruction.has_modifier(modifier)) return bytes;
  }
  return 4;
}

void classify_access(const toolchain::Instruction& instruction, const engine::Site& site, Step& step) {
  const std::string_view mnemonic = instruction.mnemonic();
  step.width = mnemonic == "LDSM" || mnemonic == "STSM" ? site.width : access_width(instruction);
  step.stores = mnemonic.starts_with("ST");
  const bool may_be_local = site.space == Space::local || site.space == Space::generic;
  const bool is_its_own = may_be_local && site.access == (step.stores ? AccessKind::store : AccessKind::load);
  if ((mnemonic == "LDL" || mnemonic == "STL") && !is_its_own) {
    step.unit = Unit::spill;
    step.local = LocalKind::spill;
  } else if (site.access == AccessKind::none) {
    step.unit = Unit::shuffle;  // Passes through L1, but nothing tells where it goes.
  }
}

void count_operations(const toolchain::Instruction& instruction, const engine::Site& site, Step& step) {
  const std::string_view mnemonic = instruction.mnemonic();
  if (step.pipe == Pipe::tensor) return read_machine_shape(instruction, step);
  step.converts_double = step.pipe == Pipe::special && mnemonic != "MUFU" && instruction.has_modifier("F64");
  // ptxas also uses the half-precision pipe to move constants.
  if (step.pipe == Pipe::fp16 && site.type.element_bits != 16) return;
  if (step.pipe != Pipe::fp32 && step.pipe != Pipe::fp16 && step.pipe != Pipe::fp64) return;
  const std::string_view operation = mnemonic.substr(1, 3);
  const float each = operation == "FMA" ? 2 : operation == "ADD" || operation == "MUL" ? 1 : 0;
  step.flops = step.pipe == Pipe::fp16 && site.type.elements > 1 ? 2 * each : each;
}

std::uint8_t scoreboard(std::uint8_t number) {
  return number == toolchain::Instruction::kNoScoreboard ? Step::kNoScoreboard : number;
}

}  // namespace

Step classify(const toolchain::Instruction& instruction, const engine::Site& site) {
  static const GroupIndex* const kIndex = index_of(kMachineGroups);
  const std::string_view mnemonic = instruction.mnemonic();
  Step step = step_of(*kIndex, mnemonic);
  step.instruction = &instruction;
  step.stall = std::max<std::uint8_t>(instruction.stall, 1);
  step.waits = instruction.waits;
  step.result_scoreboard = scoreboard(instruction.result_scoreboard);
  step.operand_scoreboard = scoreboard(instruction.operand_scoreboard);
  count_operations(instruction, site, step);

  if (step.unit == Unit::access) {
    classify_access(instruction, site, step);
  } else if (step.unit == Unit::parameter && site.access == AccessKind::load && site.space != Space::parameter &&
             instruction.text.find("c[0x3]") != std::string::npos) {
    step.unit = Unit::access;  // Bank 3 holds the program's own constants.
    step.width = access_width(instruction);
  } else if (mnemonic == "IMAD" && (instruction.has_modifier("WIDE") || instruction.has_modifier("HI"))) {
    step.slots = 2;
  } else if (mnemonic == "DEPBAR" && instruction.text.ends_with("SB0, 0x0")) {
    step.waits |= 1;
  } else if (step.unit == Unit::fence && instruction.has_modifier("CTA")) {
    step.unit = Unit::arithmetic;
  }
  return step;
}

Translation translate(const engine::Site& site) {
  using enum engine::SiteKind;
  constexpr unsigned kRefinement = 8;  // Instructions that make an approximate quotient or root exact.
  if (site.access != AccessKind::none && site.space != Space::parameter) {
    return {{.pipe = site.space == Space::constant ? Pipe::constant : Pipe::memory,
             .unit = Unit::access,
             .width = site.width,
             .stores = site.access == AccessKind::store}};
  }
  if (site.is(move, convert_address, load, store, warp_barrier)) return {{}, 0};

  Translation result{step_of(site)};
  Step& step = result.step;
  if (step.pipe == Pipe::special && !site.is_approximate) {
    step = {.pipe = Pipe::alu};
    result.count = site.is_floating() ? kRefinement : 2 * kRefinement;
  }
  if (step.pipe == Pipe::tensor) read_ptx_shape(site.opcode, step);
  if (step.pipe != Pipe::alu && step.pipe != Pipe::multiply) return result;
  if (site.involves(ptx::kF64)) {
    step.pipe = Pipe::fp64;
  } else if (site.involves(ptx::kF16) || site.involves(ptx::kBF16)) {
    step.pipe = Pipe::fp16;
  } else if (site.involves(ptx::kF32) && site.is(add, multiply, multiply_add, divide, root, reciprocal)) {
    step.pipe = Pipe::fp32;
  }
  if (step.pipe != Pipe::alu && step.pipe != Pipe::multiply)
    step.flops = site.is(multiply_add) ? 2 : site.is(add, multiply) ? 1 : 0;
  return result;
}

}  // namespace stridescope::analysis
