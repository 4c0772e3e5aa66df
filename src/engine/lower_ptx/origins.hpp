#pragma once

#include <functional>
#include <map>
#include <vector>

#include "engine/kernel.hpp"
#include "engine/lower_ptx/dataflow.hpp"

namespace stridescope::engine {

struct OriginRoots {
  // The variable whose address a name stands for; unknown for any other operand.
  std::function<Origin(const ptx::Operand&)> of_name;
  // Instructions whose result is the start of an object, or a 64-bit argument that may be a pointer.
  std::map<std::uint32_t, Origin> of_instruction;
};

// For each register, the one object that it can point into, where there is one.
std::vector<Origin> find_origins(const ptx::Body& body, const Dataflow& flow, const OriginRoots& roots);

}  // namespace stridescope::engine
