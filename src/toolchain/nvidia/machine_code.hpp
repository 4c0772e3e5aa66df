// NVIDIA machine code (SASS), as ptxas makes it and nvdisasm lists it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "toolchain/resources.hpp"

namespace stridescope::toolchain {

struct Instruction {
  static constexpr std::uint8_t kNoScoreboard = 7;

  std::string text;    // "@!P0 LDG.E.64 R2, desc[UR4][R2.64]"
  std::string opcode;  // With its modifiers: "LDG.E.64".
  std::string target;  // The label or function that it names, if any.
  std::uint32_t ptx_line = 0;
  bool predicated = false;

  // The compiler's schedule: cycles until the warp's next instruction, the scoreboards that this one waits for, and
  // those that it holds until its result is written and until its operands are read.
  std::uint8_t stall = 1, waits = 0, result_scoreboard = kNoScoreboard, operand_scoreboard = kNoScoreboard;

  std::string_view mnemonic() const { return std::string_view(opcode).substr(0, opcode.find('.')); }
  bool has_modifier(std::string_view modifier) const;
};

// A kernel with the functions that were compiled into it, or a function that was compiled separately.
struct CodeSection {
  std::vector<Instruction> instructions;
  std::map<std::string, std::uint32_t, std::less<>> labels;  // Each names an index into `instructions`.

  std::uint32_t registers_named() const;
};

struct MachineCode {
  std::map<std::string, Resources, std::less<>> kernels;
  std::map<std::string, CodeSection, std::less<>> sections;
};

// nvdisasm takes about as long to start as ptxas takes for this much PTX, so a smaller unit is done in one go.
inline constexpr std::size_t kWholeUnitBytes = 256 << 10;

struct AssembleRequest {
  std::string_view ptx;
  std::string target;  // "sm_90"
  std::span<const std::string> options;
  std::string entry;         // The kernel that is wanted; others may be left out. Empty for all.
  bool relocatable = false;  // The PTX may refer to other units.
};

// Runs ptxas and nvdisasm, unless this process or the cache has the result. Throws Error if one is missing or refuses.
std::shared_ptr<const MachineCode> assemble(const AssembleRequest& request);

// The text with every other kernel's body emptied, and its lines where they were.
std::string without_other_kernels(std::string_view ptx, std::string_view kernel);

// Runs ptxas alone, and gives every kernel's resources.
std::map<std::string, Resources, std::less<>> resources_of(const AssembleRequest& request);

// The output of `ptxas -v`, and of `nvdisasm -c -gp -hex`.
std::map<std::string, Resources, std::less<>> parse_ptxas_report(std::string_view report);
std::map<std::string, CodeSection, std::less<>> parse_listing(std::string_view listing);

}  // namespace stridescope::toolchain
