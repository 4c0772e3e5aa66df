#pragma once

#include <span>
#include <string_view>

#include "ptx/syntax.hpp"

namespace stridescope::engine {

class Builder;

struct InstructionKind {
  std::string_view names;  // Separated by spaces, as are the modifiers.
  void (*expand)(Builder&);
  // Those that it understands, besides types. One that ends in * stands for all that begin so.
  std::string_view modifiers;
  bool needs_whole_path = false;  // It waits or jumps, so a guard cannot simply narrow the mask.
};

// Throws Error for an instruction or a modifier that is not modelled.
const InstructionKind& instruction_kind(const ptx::Instruction& instruction);

// Each family's instructions.
using Family = std::span<const InstructionKind>;
Family integer_instructions();
Family bit_instructions();
Family floating_instructions();
Family comparison_instructions();
Family conversion_instructions();
Family memory_instructions();
Family copy_instructions();
Family atomic_instructions();
Family warp_instructions();
Family control_instructions();
Family call_instructions();
Family matrix_instructions();
Family texture_instructions();
Family mbarrier_instructions();
Family tensor_map_instructions();
Family warpgroup_instructions();
Family cluster_instructions();

}  // namespace stridescope::engine
