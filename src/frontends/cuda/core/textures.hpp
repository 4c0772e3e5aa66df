// Texture and surface objects.
#pragma once

#include <cstdint>

#include "frontends/cuda/core/texture_filter.hpp"

namespace stridescope::cuda {

// The part of a cudaResourceDesc that CUDA 12 has too.
struct Resource {
  static Resource from(const cudaResourceDesc& description);
  void write(cudaResourceDesc& description) const;
  Format format() const;

  cudaResourceType type = cudaResourceTypeArray;
  struct {
    void* pointer = nullptr;  // To the elements, or an array's handle.
    cudaChannelFormatDesc format{};
    std::size_t width = 0;  // Of linear memory, in bytes.
    std::size_t height = 0, pitch = 0;
  } memory;
};

struct TextureObject {
  Texture texture;
  Resource resource;
};

// Refuses what the device would.
std::uint64_t create_texture(const Resource& resource, const cudaTextureDesc& settings);
std::uint64_t create_surface(const Resource& resource);
const TextureObject& find_texture(std::uint64_t object);
void destroy_texture(std::uint64_t object);

// For one launch.
const engine::Textures& current_textures();

}  // namespace stridescope::cuda
