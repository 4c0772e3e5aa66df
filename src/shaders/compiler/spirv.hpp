// The steps from a shader's source to the driver's figures. Each throws Error with a message for the user.
#pragma once

#include <cstdint>
#include <vector>

#include "shaders/job.hpp"

namespace stridescope::shaders {

using Spirv = std::vector<std::uint32_t>;

struct Translation {
  Spirv code;        // For the driver.
  Spirv with_names;  // Unoptimised, with lines and the names of variables.
};

// With glslang, or by reading the file. The code has passed the validator.
Translation translate(const Job& job);

// Chooses the entry point, builds a pipeline around it, and fills in all but the flow.
CompiledShader compile_in_driver(const Spirv& code, const Job& job);

analysis::ValueFlow value_flow(const Spirv& with_names, const std::string& entry);

}  // namespace stridescope::shaders
