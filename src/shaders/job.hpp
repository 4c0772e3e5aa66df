// What passes between the command and the process that compiles a shader.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/gpu/registers/value_flow.hpp"

namespace stridescope::shaders {

enum class Language : std::uint8_t { glsl, hlsl, spirv };
enum class Stage : std::uint8_t { unknown, vertex, fragment, compute };

struct Job {
  std::string file;
  Language language = Language::glsl;
  Stage stage = Stage::unknown;  // SPIR-V says its own.
  std::string entry;             // Empty means main, or the only one.
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;  // NAME or NAME=VALUE
};

// As the driver gives them.
struct Statistics {
  std::uint32_t lanes = 0, waves_per_simd = 0;
  std::uint32_t registers = 0, scalar_registers = 0;
  std::uint32_t spilled_registers = 0, scratch_bytes = 0, shared_bytes = 0;
};

struct CompiledShader {
  Stage stage = Stage::unknown;
  std::string entry;
  std::uint32_t threads = 0;  // Of a compute shader's work-group.
  std::string compiler;       // Such as "radv, Mesa 22.3.6".
  Statistics statistics;
  std::string assembly;
  analysis::ValueFlow flow;
};

// The process writes this line to stderr as it hands the shader to the driver.
inline constexpr const char* kInDriver = "compiling in the driver\n";

}  // namespace stridescope::shaders
