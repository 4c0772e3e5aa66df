#pragma once

#include <cstdint>
#include <vector>

#include "ptx/syntax.hpp"

namespace stridescope::engine {

// Which instructions of a function write and read each register.
struct Dataflow {
  explicit Dataflow(const ptx::Body& body);

  std::vector<std::vector<std::uint32_t>> writers, readers;  // An instruction appears once for each mention.
  std::vector<std::uint32_t> stretch;  // For each instruction; equal where no label or branch lies between.
};

// Whether an instruction's first operand is what it writes.
bool has_result(const ptx::Instruction& instruction);

template <class Visit>
void each_register(const ptx::Operand& operand, Visit visit) {
  if (operand.is(ptx::Operand::Kind::reg)) visit(operand.index);
  for (const ptx::Operand& element : operand.elements) each_register(element, visit);
}

}  // namespace stridescope::engine
