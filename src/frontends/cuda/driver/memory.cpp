// The driver's forms of allocation, copying and filling.
#include "frontends/cuda/core/memory.hpp"

#include <algorithm>
#include <optional>

#include "frontends/cuda/core/streams.hpp"
#include "frontends/cuda/driver/shared.hpp"

namespace stridescope::cuda {
namespace {

using std::size_t;

Copy flat(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return flat_copy(pointer_to(to), pointer_to(from), bytes, cudaMemcpyDefault);
}

void* memory_of(CUmemorytype type, const void* host, CUdeviceptr device) {
  return type == CU_MEMORYTYPE_ARRAY ? nullptr : pointer_to(type == CU_MEMORYTYPE_HOST ? address_of(host) : device);
}

cudaArray_t array_of(CUmemorytype type, CUarray array) { return Handle{type == CU_MEMORYTYPE_ARRAY ? array : nullptr}; }

// What CUDA_MEMCPY2D and CUDA_MEMCPY3D have in common. A pitch of 0 means that the rows are packed.
template <class Description>
Copy planar_copy(const Description& c) {
  const auto pitch = [&](size_t given) { return given == 0 ? c.WidthInBytes : given; };
  return counting_elements({array_of(c.srcMemoryType, c.srcArray),
                            {c.srcXInBytes, c.srcY, 0},
                            {memory_of(c.srcMemoryType, c.srcHost, c.srcDevice), pitch(c.srcPitch)},
                            array_of(c.dstMemoryType, c.dstArray),
                            {c.dstXInBytes, c.dstY, 0},
                            {memory_of(c.dstMemoryType, c.dstHost, c.dstDevice), pitch(c.dstPitch)},
                            {c.WidthInBytes, c.Height, 1},
                            cudaMemcpyDefault});
}

template <class T>
Status fill(CUdeviceptr to, size_t pitch, T value, size_t width, size_t height, std::optional<CUstream> stream) {
  const Fill work{pointer_to(to), pitch, value, sizeof value, width, height};
  return api([&] { stream ? submit(*stream, work) : submit_and_wait(work); });
}

void write_attribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  const engine::Allocation none;
  const engine::Allocation* found = Context::get().memory().find(address);
  const engine::Allocation& allocation = found != nullptr ? *found : none;
  const cudaMemoryType type = type_of(found);
  const auto give = [&](auto value) { at(static_cast<decltype(value)*>(data)) = value; };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(current_context());
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return give(std::min(type, cudaMemoryTypeDevice));
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(found != nullptr ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return give(type != cudaMemoryTypeDevice ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return give(std::uint64_t{allocation.id});
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(type == cudaMemoryTypeManaged ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(found != nullptr ? 0 : cudaInvalidDeviceId);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(allocation.size);
    default: unsupported("This attribute of a pointer");
  }
}

}  // namespace

Copy copy_of(const CUDA_MEMCPY3D& c) {
  Copy copy = planar_copy(c);
  copy.srcPos.z = c.srcZ;
  copy.dstPos.z = c.dstZ;
  copy.srcPtr.ysize = c.srcHeight == 0 ? c.Height : c.srcHeight;
  copy.dstPtr.ysize = c.dstHeight == 0 ? c.Height : c.dstHeight;
  copy.extent.depth = c.Depth;
  return copy;
}

DRIVER(cuMemAlloc)(CUdeviceptr* address, size_t size) {
  return api([&] {
    require(address != nullptr && size != 0);
    refuse_during_capture();
    *address = allocate(size, MemoryObject::Source::device).allocation->address;
  });
}

DRIVER(cuMemGetAddressRange)(CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  return api([&] {
    const engine::Allocation* allocation = Context::get().memory().find(address);
    require(allocation != nullptr, cudaErrorSymbolNotFound);
    set_optional(start, allocation->address);
    set_optional(size, allocation->size);
  });
}

// Programs ask this to tell device pointers from the host's, so its refusal is no mistake.
DRIVER(cuPointerGetAttribute)(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  bool is_known = false;
  const CUresult error = api([&] {
    is_known = Context::get().memory().find(address) != nullptr;
    if (is_known) write_attribute(data, attribute, address);
  });
  return error == CUDA_SUCCESS && !is_known ? CUDA_ERROR_INVALID_VALUE : error;
}

DRIVER(cuPointerGetAttributes)(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  return api([&] {
    for (unsigned i = 0; i < count; ++i) write_attribute((&at(data))[i], (&at(attributes))[i], address);
  });
}

DRIVER(cuMemcpy)(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return api([&] { submit_and_wait(flat(to, from, bytes)); });
}
DRIVER(cuMemcpyAsync)(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return api([&] { submit(stream, flat(to, from, bytes)); });
}
DRIVER(cuMemcpy2D)(const CUDA_MEMCPY2D* copy) {
  return api([&] { submit_and_wait(planar_copy(at(copy))); });
}
DRIVER(cuMemcpy2DAsync)(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return api([&] { submit(stream, planar_copy(at(copy))); });
}
DRIVER(cuMemcpy3D)(const CUDA_MEMCPY3D* copy) {
  return api([&] { submit_and_wait(copy_of(at(copy))); });
}
DRIVER(cuMemcpy3DAsync)(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return api([&] { submit(stream, copy_of(at(copy))); });
}

#define STRIDESCOPE_FILL_CALLS(bits)                                                                                   \
  DRIVER(cuMemsetD##bits)(CUdeviceptr to, std::uint##bits##_t value, size_t count) {                                   \
    return fill(to, 0, value, count, 1, std::nullopt);                                                                 \
  }                                                                                                                    \
  DRIVER(cuMemsetD##bits##Async)(CUdeviceptr to, std::uint##bits##_t value, size_t count, CUstream stream) {           \
    return fill(to, 0, value, count, 1, stream);                                                                       \
  }                                                                                                                    \
  DRIVER(cuMemsetD2D##bits)(CUdeviceptr to, size_t pitch, std::uint##bits##_t value, size_t width, size_t rows) {      \
    return fill(to, pitch, value, width, rows, std::nullopt);                                                          \
  }                                                                                                                    \
  DRIVER(cuMemsetD2D##bits##Async)(CUdeviceptr to, size_t pitch, std::uint##bits##_t value, size_t width, size_t rows, \
                                   CUstream stream) {                                                                  \
    return fill(to, pitch, value, width, rows, stream);                                                                \
  }
STRIDESCOPE_FILL_CALLS(8)
STRIDESCOPE_FILL_CALLS(16)
STRIDESCOPE_FILL_CALLS(32)

DRIVER(cuStreamWriteValue32)(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
  return api([&] {
    const Fill work{pointer_to(address), 0, value, sizeof value, 1, 1};
    if (find_stream(stream).capture) return submit(stream, work);
    runtime::Fill flag = lower(work);
    flag.is_signal = true;
    submit(stream, runtime::Command{std::move(flag)});
  });
}

}  // namespace stridescope::cuda
