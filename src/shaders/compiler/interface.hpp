// What a pipeline must supply to a shader, as SPIRV-Cross reads it.
#pragma once

#include <vulkan/vulkan_core.h>

#include <map>

#include "shaders/compiler/spirv.hpp"

namespace stridescope::shaders {

struct Interface {
  Stage stage = Stage::unknown;
  std::string entry;
  std::uint32_t threads = 0;
  std::map<std::uint32_t, std::map<std::uint32_t, VkDescriptorSetLayoutBinding>> sets;
  std::map<std::uint32_t, VkFormat> inputs, outputs;  // By location.
};

Interface read_interface(const Spirv& code, const Job& job);

// The other stage of a graphics pipeline. It writes, or reads, every location, so that the driver drops nothing.
Spirv partner_of(Stage stage);

}  // namespace stridescope::shaders
