#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/gpu.hpp"
#include "profile/register_use.hpp"
#include "shaders/job.hpp"
#include "shaders/waits.hpp"
#include "toolchain/resources.hpp"

namespace stridescope::cli {

struct ShaderFacts {
  std::string file, compiler;
  shaders::Stage stage = shaders::Stage::unknown;
  std::uint32_t threads = 0;  // Of a work-group, or else of a wave.
  shaders::Waits waits;
};

// Of a kernel or a shader.
struct KernelResources {
  std::string name, symbol;
  toolchain::Resources resources;
  std::uint32_t compiler_waves_per_simd = 0;           // On AMD.
  std::function<profile::RegisterUse()> register_use;  // May take a second.
  std::optional<ShaderFacts> shader;
};

// Compiles for the device the kernels of a .cu, .cl or .ptx file, or of a program or library that holds PTX. `words`
// are the file and its compiler flags. Throws Error if there are none.
std::vector<KernelResources> kernels_in(const std::vector<std::string>& words, const device::Gpu& gpu);

}  // namespace stridescope::cli
