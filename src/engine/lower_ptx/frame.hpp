#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/kernel.hpp"
#include "engine/lower_ptx/origins.hpp"
#include "ptx/syntax.hpp"

namespace stridescope::engine {

// Where a function's variables lie in its thread's local memory. The frame holds its results and parameters, then its
// own variables. The arguments of a call lie just past it, where the callee's frame will begin.
struct Frame {
  Frame(const ptx::Function& function, const ptx::Body& body);

  // For each of the body's variables that is in the frame; for a kernel's parameter, its offset in the arguments.
  std::vector<std::optional<std::uint32_t>> offsets;
  std::uint32_t bytes = 0;
  std::uint32_t bytes_with_arguments = 0;
};

// A call's results and arguments, as the callee would declare them.
struct CallOperands {
  CallOperands(const ptx::Instruction& call, const ptx::Body& body);

  const ptx::Operand* target = nullptr;
  std::vector<const ptx::Operand*> operands;  // The results, then the arguments.
  std::vector<ptx::Variable> shapes;
  std::size_t results = 0;
  std::vector<std::uint32_t> offsets;
};

// The compiler packs a kernel's local arrays into one variable, and takes each one's address by an add.u64 of its
// offset. Adds a Variable for each, and notes those instructions as roots.
void split_local_arrays(const ptx::Body& body, const Frame& frame, std::vector<Variable>& variables,
                        OriginRoots& roots);

}  // namespace stridescope::engine
