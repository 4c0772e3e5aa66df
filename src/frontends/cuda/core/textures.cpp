#include "frontends/cuda/core/textures.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "frontends/cuda/core/attributes.hpp"
#include "frontends/cuda/core/memory.hpp"

namespace stridescope::cuda {
namespace {

class TextureTable final : public engine::Textures {
 public:
  bool fetch(const engine::TexelRequest& request, engine::Texel& texel) const override {
    const Texture* texture = usable(request.object);
    if (texture != nullptr) sample(*texture, request, texel);
    return texture != nullptr;
  }

  std::uint64_t surface_address(const engine::TexelRequest& request, unsigned bytes, bool clamp) const override {
    using Geometry = engine::TexelRequest::Geometry;
    const Texture* surface = usable(request.object);
    if (surface == nullptr || bytes > surface->levels[0].image.pitch) return 0;
    const Image& image = surface->levels[0].image;
    const bool is_row = request.geometry == Geometry::d1 || request.geometry == Geometry::layered_d1;
    const std::uint32_t slice = request.geometry == Geometry::d3 ? request.coordinates[2] : request.layer;

    bool inside = true;
    const auto within = [&](std::uint32_t bits, std::uint64_t last) {
      const std::int64_t asked = static_cast<std::int32_t>(bits);
      const std::int64_t nearest = std::clamp<std::int64_t>(asked, 0, static_cast<std::int64_t>(last));
      inside &= nearest == asked;
      return static_cast<std::uint64_t>(nearest);
    };
    const std::uint64_t row =
        within(slice, image.depth - 1) * image.height + within(is_row ? 0 : request.coordinates[1], image.height - 1);
    const std::uint64_t address =
        image.address + row * image.pitch + within(request.coordinates[0], image.pitch - bytes);
    return inside || clamp ? address : 0;
  }

  engine::ContentVersion version() const override {
    engine::ContentVersion version = settings;
    for (const Slot& slot : slots) {
      version = version.with(slot.is_usable);
      // A surface is reached by loads and stores, like any other memory.
      if (!slot.is_usable || slot.is_surface) continue;
      for (const Texture::Level& level : slot.object->texture.levels)
        version =
            level.allocation->exposed ? engine::ContentVersion::unique() : version.with(level.allocation->version);
    }
    return version;
  }

  struct Slot {
    std::optional<TextureObject> object;
    bool is_usable = false;  // In the current launch: it exists, and so does its memory.
    bool is_surface = false;
  };

  // An object's number is its index here. No object has the number 0.
  std::vector<Slot> slots{1};
  std::vector<std::uint64_t> free_slots;
  engine::ContentVersion settings;  // It changes with each new object.

 private:
  const Texture* usable(std::uint64_t object) const {
    return object < slots.size() && slots[object].is_usable ? &slots[object].object->texture : nullptr;
  }
};

// The last row of pitched memory needs no padding.
std::uint64_t bytes_used(const Image& image, const Format& format) {
  return image.bytes() - image.pitch + image.width * format.bytes();
}

void describe_memory(Texture& texture, const Resource& resource) {
  const auto limit = [](CUdevice_attribute which) { return static_cast<std::uint64_t>(device_attribute(which)); };
  const auto& memory = resource.memory;
  texture.format = Format::from(memory.format);
  Image image{address_of(memory.pointer), memory.width, memory.height, 1, memory.pitch};
  if (resource.type == cudaResourceTypeLinear) {
    image = {image.address, memory.width / texture.format.bytes(), 1, 1, memory.width};
    require(image.width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
  } else {
    require(image.width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
            image.height <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
            image.pitch <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    require(image.pitch % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0 &&
            image.width * texture.format.bytes() <= image.pitch);
  }
  require(image.width != 0 && image.height != 0 && image.address % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0);
  require(locate(image.address, bytes_used(image, texture.format)) != nullptr);
  texture.levels = {{image}};
}

Texture texture_of(const Resource& resource) {
  Texture texture{.resource_type = resource.type};
  const auto add_level = [&](const Array& array) {
    texture.format = array.format;
    texture.levels.push_back({array.image});
  };
  if (resource.type == cudaResourceTypeArray) {
    add_level(lookup<Array>(resource.memory.pointer));
  } else if (resource.type == cudaResourceTypeMipmappedArray) {
    for (const Array* level : lookup<MipmappedArray>(resource.memory.pointer).levels) add_level(lookup<Array>(level));
  } else {
    require(resource.type == cudaResourceTypeLinear || resource.type == cudaResourceTypePitch2D);
    describe_memory(texture, resource);
  }
  return texture;
}

std::uint64_t add(TextureObject object) {
  auto& table = singleton<TextureTable>();
  table.settings = engine::ContentVersion::unique();
  if (table.free_slots.empty()) {
    table.free_slots.push_back(table.slots.size());
    table.slots.emplace_back();
  }
  const std::uint64_t number = table.free_slots.back();
  table.free_slots.pop_back();
  table.slots[number].object = std::move(object);
  return number;
}

}  // namespace

// Every kind of resource is laid out as the start of a pitched one.
Resource Resource::from(const cudaResourceDesc& description) {
  const auto& pitched = description.res.pitch2D;
  return {description.resType, {pitched.devPtr, pitched.desc, pitched.width, pitched.height, pitched.pitchInBytes}};
}

void Resource::write(cudaResourceDesc& description) const {
  description.resType = type;
  description.res.pitch2D = {memory.pointer, memory.format, memory.width, memory.height, memory.pitch};
}

Format Resource::format() const { return texture_of(*this).format; }

std::uint64_t create_texture(const Resource& resource, const cudaTextureDesc& settings) {
  Texture texture = texture_of(resource);
  const bool holds_integers = texture.format.kind != cudaChannelFormatKindFloat;
  if (settings.readMode == cudaReadModeNormalizedFloat) {
    require(holds_integers && texture.format.channel_bytes < 4, cudaErrorInvalidNormSetting);
  } else if (resource.type != cudaResourceTypeLinear) {
    require(!holds_integers || settings.filterMode == cudaFilterModePoint, cudaErrorInvalidFilterSetting);
  }
  if (settings.seamlessCubemap != 0 && settings.filterMode == cudaFilterModeLinear) {
    unsupported("Filtering across the faces of a cube map");
  }
  texture.settings = settings;
  return add({std::move(texture), resource});
}

std::uint64_t create_surface(const Resource& resource) {
  require(resource.type == cudaResourceTypeArray);
  const std::uint64_t object = add({texture_of(resource), resource});
  singleton<TextureTable>().slots[object].is_surface = true;
  return object;
}

const TextureObject& find_texture(std::uint64_t object) {
  const auto& slots = singleton<TextureTable>().slots;
  require(object < slots.size() && slots[object].object);
  return *slots[object].object;
}

void destroy_texture(std::uint64_t object) {
  auto& table = singleton<TextureTable>();
  if (object >= table.slots.size() || !table.slots[object].object) return;
  table.slots[object] = {};
  table.free_slots.push_back(object);
}

const engine::Textures& current_textures() {
  auto& table = singleton<TextureTable>();
  for (auto& [object, is_usable, is_surface] : table.slots) {
    is_usable = object.has_value();
    if (!object) continue;
    for (auto& [image, allocation] : object->texture.levels) {
      allocation = Context::get().memory().find(image.address);
      is_usable &= allocation != nullptr && allocation->holds(image.address, bytes_used(image, object->texture.format));
    }
  }
  return table;
}

}  // namespace stridescope::cuda
