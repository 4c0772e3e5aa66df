#include "frontends/cuda/core/arrays.hpp"

#include <algorithm>
#include <bit>

#include "frontends/cuda/core/attributes.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

constexpr std::size_t kCubeFaces = 6;

bool has_layers(unsigned flags) { return (flags & (cudaArrayLayered | cudaArrayCubemap)) != 0; }

void check_extent(cudaExtent extent, unsigned flags) {
  const auto within = [](std::size_t size, CUdevice_attribute limit) {
    require(size <= static_cast<std::size_t>(device_attribute(limit)));
  };
  require(extent.width != 0 && (has_layers(flags) ? extent.depth != 0 : extent.depth == 0 || extent.height != 0));
  if ((flags & cudaArrayCubemap) != 0) {
    require(extent.width == extent.height && extent.depth % kCubeFaces == 0);
    require(extent.depth == kCubeFaces || (flags & cudaArrayLayered) != 0);
  }
  within(extent.width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH);
  within(extent.height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT);
  within(extent.depth, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE);
}

}  // namespace

Format Format::from(const cudaChannelFormatDesc& description) {
  if (description.f > cudaChannelFormatKindNone) unsupported("A planar, packed or block-compressed texture format");
  const int bits = description.x;
  const bool one = description.y == 0 && description.z == 0 && description.w == 0;
  const bool two = description.y == bits && description.z == 0 && description.w == 0;
  const bool four = description.y == bits && description.z == bits && description.w == bits;
  const bool has_size = bits == 16 || bits == 32 || (bits == 8 && description.f != cudaChannelFormatKindFloat);
  require(has_size && (one || two || four) && description.f != cudaChannelFormatKindNone,
          cudaErrorInvalidChannelDescriptor);
  return {description.f, one ? 1U : two ? 2U : 4U, static_cast<std::uint32_t>(bits) / 8};
}

cudaChannelFormatDesc Format::description() const {
  const auto bits = [&](unsigned channel) { return channel < channels ? static_cast<int>(8 * channel_bytes) : 0; };
  return {bits(0), bits(1), bits(2), bits(3), kind};
}

Array& create_array(Format format, cudaExtent extent, unsigned flags) {
  check_extent(extent, flags);
  Image image{0, extent.width, std::max<std::size_t>(extent.height, 1), std::max<std::size_t>(extent.depth, 1),
              extent.width * format.bytes()};
  image.address = allocate(image.bytes(), MemoryObject::Source::device).allocation->address;
  return create<Array>() = {format, image, extent, flags};
}

MipmappedArray& create_mipmapped_array(Format format, cudaExtent extent, unsigned levels, unsigned flags) {
  check_extent(extent, flags);
  const std::size_t longest = std::max({extent.width, extent.height, has_layers(flags) ? 0 : extent.depth});
  levels = std::clamp(levels, 1U, static_cast<unsigned>(std::bit_width(longest)));
  auto& pyramid = create<MipmappedArray>();
  for (unsigned level = 0; level < levels; ++level) {
    const auto shrunk = [&](std::size_t size) { return size == 0 ? 0 : std::max<std::size_t>(size >> level, 1); };
    const std::size_t depth = has_layers(flags) ? extent.depth : shrunk(extent.depth);
    pyramid.levels.push_back(&create_array(format, {shrunk(extent.width), shrunk(extent.height), depth}, flags));
  }
  return pyramid;
}

void destroy_array(const void* handle) {
  finish_work();
  free_pointer(pointer_to(lookup<Array>(handle).image.address));
  destroy<Array>(handle);
}

}  // namespace stridescope::cuda
