// Arrays, textures and surfaces.
#include "frontends/cuda/core/textures.hpp"

#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {

STRIDESCOPE_ENTRY(cudaChannelFormatDesc, cudaCreateChannelDesc)(int x, int y, int z, int w,
                                                                cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

CUDART(cudaMalloc3DArray)(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent, unsigned flags) {
  return api([&] { at(array) = Handle{&create_array(Format::from(at(format)), extent, flags)}; });
}

CUDART(cudaMallocArray)(cudaArray_t* array, const cudaChannelFormatDesc* format, std::size_t width, std::size_t height,
                        unsigned flags) {
  return api([&] { at(array) = Handle{&create_array(Format::from(at(format)), {width, height, 0}, flags)}; });
}

CUDART(cudaMallocMipmappedArray)(cudaMipmappedArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent,
                                 unsigned levels, unsigned flags) {
  return api([&] { at(array) = Handle{&create_mipmapped_array(Format::from(at(format)), extent, levels, flags)}; });
}

CUDART(cudaGetMipmappedArrayLevel)(cudaArray_t* array, cudaMipmappedArray_const_t pyramid, unsigned level) {
  return api([&] {
    const auto& levels = lookup<MipmappedArray>(pyramid).levels;
    require(level < levels.size());
    at(array) = Handle{levels[level]};
  });
}

CUDART(cudaFreeArray)(cudaArray_t array) {
  return api([&] {
    finish_work();
    singleton<DeviceState>().reveal();
    if (array != nullptr) destroy_array(array);
  });
}

CUDART(cudaFreeMipmappedArray)(cudaMipmappedArray_t pyramid) {
  return api([&] {
    if (pyramid == nullptr) return;
    for (const Array* level : lookup<MipmappedArray>(pyramid).levels) destroy_array(level);
    destroy<MipmappedArray>(pyramid);
  });
}

CUDART(cudaArrayGetInfo)(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags, cudaArray_t handle) {
  return api([&] {
    const auto& array = lookup<Array>(handle);
    set_optional(format, array.format.description());
    set_optional(extent, array.extent);
    set_optional(flags, array.flags);
  });
}

CUDART(cudaGetChannelDesc)(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return api([&] { at(format) = lookup<Array>(array).format.description(); });
}

CUDART(cudaCreateTextureObject)(cudaTextureObject_t* object, const cudaResourceDesc* resource,
                                const cudaTextureDesc* settings, const cudaResourceViewDesc* view) {
  return api([&] {
    if (view != nullptr) unsupported("A texture with a resource view");
    at(object) = create_texture(Resource::from(at(resource)), at(settings));
  });
}

CUDART(cudaCreateSurfaceObject)(cudaSurfaceObject_t* object, const cudaResourceDesc* resource) {
  return api([&] { at(object) = create_surface(Resource::from(at(resource))); });
}

// These two serve surfaces as well.
CUDART(cudaDestroyTextureObject)(cudaTextureObject_t object) {
  return api([&] {
    if (!runtime::is_idle()) finish_work();
    destroy_texture(object);
  });
}
CUDART(cudaGetTextureObjectResourceDesc)(cudaResourceDesc* resource, cudaTextureObject_t object) {
  return api([&] { find_texture(object).resource.write(at(resource)); });
}

CUDART(cudaGetTextureObjectTextureDesc)(cudaTextureDesc* settings, cudaTextureObject_t object) {
  return api([&] { at(settings) = find_texture(object).texture.settings; });
}

}  // namespace stridescope::cuda
