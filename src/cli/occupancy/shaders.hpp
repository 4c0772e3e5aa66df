#pragma once

#include "cli/occupancy/kernels.hpp"

namespace stridescope::cli {

struct ShaderOptions {
  std::string stage, entry, language;
};

struct Shaders {
  std::vector<KernelResources> compiled;
  std::vector<std::string> failures;  // Of those in a folder, which do not stop the others.
  std::vector<std::string> skipped;   // Files of stages that cannot be compiled.
};

// Whether the file is a shader, or a folder to search for them.
bool names_shaders(const std::string& file, const ShaderOptions& options);

// `words` are files and folders, -I and -D.
Shaders shaders_in(const std::vector<std::string>& words, const ShaderOptions& options, const device::Gpu& gpu);

}  // namespace stridescope::cli
