// A loaded program: its PTX, decoded, beside what its device's compiler and its source say about each kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/module.hpp"
#include "profile/profile.hpp"
#include "toolchain/resources.hpp"

namespace stridescope::runtime {

using toolchain::Resources;

struct ModuleSource {
  std::vector<std::string> ptx;  // Linked together.
  std::vector<std::string> ptxas_options;
  profile::Dialect dialect = profile::Dialect::cuda;
  // By kernel symbol. A kernel that is not listed gets its names from its definition in the source.
  std::map<std::string, std::vector<std::string>> parameter_names;
  // By symbol, for kernels whose symbols are not C++'s.
  std::map<std::string, std::string> kernel_names;
  // Text made at run time, by the file name that the PTX gives it.
  std::map<std::string, std::string> sources;
  std::string binary;  // The program or library that held the PTX.
  std::vector<std::pair<std::string, std::vector<std::string>>> opencl_units;  // Each text, with its options.
  // If set, it answers for a kernel symbol in place of ptxas, and there is no machine code. May throw Error.
  std::function<Resources(const std::string&)> resources;
};

// One kernel of a module.
class Function {
 public:
  struct State;

  explicit Function(std::unique_ptr<State> state);
  ~Function();

  const engine::Kernel& kernel() const;
  const std::string& name() const;  // Short and readable: "scale<float>".
  // Runs the compiler on first use. Throws Error if it is missing or fails.
  const Resources& resources();
  // The largest block that the device can hold, given the kernel's registers and launch bounds.
  std::uint32_t max_block_threads();

  State& state() { return *state_; }

  // What the program has been granted for it, which holds for its launches from kernels too.
  std::optional<std::uint64_t> dynamic_shared_limit;

 private:
  std::unique_ptr<State> state_;
};

class Module {
 public:
  // Puts the variables in the context's memory. Throws Error for PTX that is malformed.
  explicit Module(ModuleSource source);
  ~Module();

  std::vector<std::string> kernel_symbols() const;
  // Null if there is no such kernel. Throws Error, naming each line, if it holds something that cannot be modelled:
  // pass the message to Context::fail or fail_and_exit.
  Function* function(std::string_view symbol);
  // The storage of a global or constant variable, or null.
  engine::Allocation* variable(std::string_view symbol) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::runtime
