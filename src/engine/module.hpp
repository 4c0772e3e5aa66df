#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/device_memory.hpp"
#include "engine/kernel.hpp"

namespace stridescope::engine {

// The lines of a PTX text for which the device's compiler made each kind of floating-point instruction.
struct CompiledArithmetic {
  std::set<std::uint32_t> sums, products, fused;
};

struct ModuleOptions {
  unsigned warp_width = 32;
  bool fuse_multiply_add = true;  // As ptxas does unless it is given -fmad=false.
  // All barriers are the same one, and bit 0 of its number leaves out global memory, bit 1 shared memory. That is how
  // OpenCL's barrier() passes on its flags.
  bool barriers_name_spaces = false;
  // If set, it is asked about a unit whose products might be fused in the given kernel. May throw Error.
  std::function<CompiledArithmetic(std::uint32_t unit, const std::string& kernel)> compiled_arithmetic;
};

// PTX texts, linked, with their variables in device memory. Throws Error for PTX that is malformed.
class Module {
 public:
  Module(std::vector<std::string> units, DeviceMemory& memory, const ModuleOptions& options);
  ~Module();

  const std::vector<std::string>& units() const;
  std::vector<std::string> kernel_symbols() const;

  // Decodes on first use. Null if there is no such kernel. Throws Error, naming each line, if the kernel holds
  // something that cannot be modelled.
  const Kernel* kernel(std::string_view symbol);

  // The symbol of the kernel whose address device code has taken, or an empty view.
  std::string_view kernel_at(std::uint64_t address) const;

  // The storage of a .global or .const variable, or null. A managed variable's kind is `managed`.
  Allocation* variable(std::string_view symbol) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::engine
