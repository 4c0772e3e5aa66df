// The texture unit's arithmetic: addressing, format conversion and filtering.
#pragma once

#include <vector>

#include "engine/textures.hpp"
#include "frontends/cuda/core/arrays.hpp"

namespace stridescope::cuda {

// A texture object, or a surface object, which has no settings.
struct Texture {
  struct Level {
    Image image;
    const engine::Allocation* allocation = nullptr;  // Looked up before each launch.
  };

  cudaResourceType resource_type = cudaResourceTypeArray;
  Format format;
  std::vector<Level> levels;
  cudaTextureDesc settings{};
};

// Every level must have its allocation.
// `texel` must start as zeros.
void sample(const Texture& texture, const engine::TexelRequest& request, engine::Texel& texel);

}  // namespace stridescope::cuda
