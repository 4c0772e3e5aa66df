// Device code, whether nvcc registered it or the program loaded it, and the kernels and variables in it.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontends/cuda/core/handles.hpp"
#include "runtime/module.hpp"
#include "support/dim3.hpp"

namespace stridescope::cuda {

struct Kernel;

// Behind a CUmodule, a CUlibrary and a cudaLibrary_t.
struct Library {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  // Reads a registered image on first use.
  runtime::Module& module();
  // Does not look for the symbol until the kernel is used.
  Kernel& kernel(const std::string& symbol);
  // Gives a registered image's variables their first values again.
  void reset();

  const void* registered_image = nullptr;
  std::unique_ptr<runtime::Module> loaded;
  unsigned ptx_capability = 0;
  std::map<std::string, Kernel*> kernels;
  std::vector<std::pair<std::string, void**>> managed_variables;  // Where the host code keeps each one's address.
};

// Behind a CUfunction, a CUkernel and a cudaKernel_t.
struct Kernel {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  runtime::Function& function();
  std::uint32_t dynamic_shared_limit();
  int attribute(CUfunction_attribute which);
  void set_attribute(CUfunction_attribute which, int value);

  std::shared_ptr<Library> library;
  std::string symbol;
  std::map<CUfunction_attribute, int> settings;
};

struct RegisteredVariable {
  Library* library = nullptr;
  std::string symbol;
};

// What nvcc's start-up code has registered, by the address of the host's stand-in.
struct Registry {
  std::unordered_map<const void*, Kernel*> kernels;
  std::unordered_map<const void*, RegisteredVariable> variables;
};

// By its host function or its handle.
const std::shared_ptr<Kernel>& find_kernel(const void* function);
engine::Allocation& find_variable(const void* host_variable);

// Adds the PTX of a fat binary, a cubin or a PTX text. Throws Error, with the cure, for an image that has none.
void add_image(runtime::ModuleSource& source, std::string_view image);
// The same, where it has any.
std::optional<runtime::ModuleSource> source_of_image(std::string_view image);
// The image that a program passes by address alone.
void add_image_at(runtime::ModuleSource& source, const void* image);
Library& load_library(runtime::ModuleSource source);
void unload_library(const void* handle);

}  // namespace stridescope::cuda
