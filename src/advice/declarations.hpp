// Reads and patches the declarations of a GPU program. A patch is empty unless the text leaves no doubt.
#pragma once

#include <string>

#include "advice/context.hpp"

namespace stridescope::advice {

inline constexpr const char* kUnnamedLocalArray = "a local array";

// PTX does not name a thread's own arrays. This is the one that a line indexes, or else kUnnamedLocalArray.
std::string local_array_on(const Context& context, const SourceLine& where);

// `tile[32][32]` becomes `tile[32][32 + 1]`, if every use of the array has both subscripts.
std::string patch_row_padding(const Context& context, const profile::Line& use, const profile::PadRows& padding);

// `__constant__` becomes `__device__`.
std::string patch_into_global(const Context& context, const profile::Kernel& kernel, const profile::Line& use);

// `__global__ void name` becomes `__global__ void __maxnreg__(N) name`.
std::string patch_register_cap(const Context& context, const profile::Kernel& kernel, double registers);

}  // namespace stridescope::advice
