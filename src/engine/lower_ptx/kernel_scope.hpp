// What the functions of one kernel share while they are decoded: its variables, and the functions still to do.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/device_memory.hpp"
#include "engine/ir/ir.hpp"
#include "engine/lower_ptx/fusion.hpp"
#include "engine/lower_ptx/locations.hpp"
#include "engine/module.hpp"
#include "ptx/program.hpp"

namespace stridescope::engine {

// A module's PTX, and where its variables are.
struct LoadedProgram {
  ptx::Program program;
  ModuleOptions options;
  std::map<ptx::Symbol, Allocation*> storage;
  // A variable declared inside a function, by the function and its index there.
  std::map<std::pair<ptx::Symbol, std::uint32_t>, Allocation*> function_storage;
  DeviceMemory* memory = nullptr;

  // Allocates a .global or .const variable; `initialise` then gives it its value.
  Allocation& allocate(const ptx::Variable& variable);
  void initialise(Allocation& allocation, const ptx::Variable& variable, std::uint32_t unit) const;
};

// What a pointer to a function holds. Its low word is the key of an indirect call.
std::uint64_t function_address(ptx::Symbol function);

// The offset of each result and parameter from the start of a frame or of a kernel's arguments, then their end.
std::vector<std::uint32_t> signature_offsets(std::span<const ptx::Variable> results,
                                             std::span<const ptx::Variable> parameters);

// A variable's name as the source spells it.
std::string source_name(std::string_view symbol);

class KernelScope {
 public:
  // A library function is decoded once for each of the user's lines that calls it, so that it is charged there.
  struct Instance {
    ptx::Symbol symbol;
    std::optional<SourceLine> caller;

    auto operator<=>(const Instance&) const = default;
  };

  KernelScope(LoadedProgram& loaded, ptx::Symbol entry);

  std::uint32_t function_index(ptx::Symbol function, const SourceLine& caller);
  // An index into Kernel::variables. `local` picks a variable that the function `owner` declares.
  std::uint32_t variable_index(ptx::Symbol owner, std::optional<std::uint32_t> local);
  Value variable_address(std::uint32_t variable, RegisterClass kind);
  Fusion find_fusions(std::uint32_t unit, const ptx::Body& body, const Dataflow& flow);
  // Lays out shared memory as ptxas does, now that all its variables are known.
  void place_shared_variables();

  LoadedProgram& loaded;
  Kernel kernel;
  IrKernel ir;
  Locations locations{kernel.locations};
  std::vector<Instance> instances;
  Value link, next_frame;  // A call passes its return key and the callee's frame in these.
  std::uint32_t calls = 0;
  bool uses_reserved_shared = false;
  std::vector<std::string> problems;

 private:
  std::map<Instance, std::uint32_t> instance_indices_;
  std::map<std::pair<ptx::Symbol, std::optional<std::uint32_t>>, std::uint32_t> variable_indices_;
  std::map<std::uint32_t, CompiledArithmetic> arithmetic_;                     // By unit.
  std::map<std::pair<std::uint32_t, RegisterClass>, Value> shared_addresses_;  // By variable.
};

}  // namespace stridescope::engine
