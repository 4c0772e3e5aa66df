// The control flow of one function of machine code, without the paths that only rare operands take.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/gpu/cost/schedule/schedule.hpp"

namespace stridescope::analysis {

struct FlowNode {
  std::uint32_t first = 0, end = 0;  // Instructions of the section.
  std::vector<std::uint32_t> successors;
  std::uint32_t dominator = kNone;
  std::uint32_t loop = kNone;
};

struct FlowGraph {
  std::vector<FlowNode> nodes;  // In the order of the code, so the entry is first.
  std::vector<Loop> loops;      // Over the nodes; outer ones come before inner ones.
};

// The nodes that can be reached from the instruction `entry` without following calls.
FlowGraph flow_graph(const toolchain::CodeSection& section, std::uint32_t entry);

// Whether ptxas made the call itself, as part of an instruction such as a division.
bool calls_helper(const toolchain::Instruction& instruction);

}  // namespace stridescope::analysis
