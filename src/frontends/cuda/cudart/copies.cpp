// Copies and fills.
#include "frontends/cuda/core/arrays.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

using Kind = cudaMemcpyKind;
using std::size_t;

Copy pitched(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, Kind kind) {
  require(width <= to_pitch && width <= from_pitch, cudaErrorInvalidPitchValue);
  return pitched_copy(to, to_pitch, from, from_pitch, width, height, kind);
}

Copy to_array(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width, size_t height,
              Kind kind) {
  Copy copy = pitched(nullptr, width, from, pitch, width, height, kind);
  copy.dstArray = to;
  copy.dstPos = {x, y, 0};
  return counting_elements(copy);
}

Copy from_array(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
                Kind kind) {
  Copy copy = pitched(to, pitch, nullptr, width, width, height, kind);
  copy.srcArray = const_cast<cudaArray_t>(from);
  copy.srcPos = {x, y, 0};
  return counting_elements(copy);
}

// For the calls that treat an array as one run of bytes.
void* byte_of(cudaArray_const_t array, size_t x, size_t y) {
  const Image& image = lookup<Array>(array).image;
  require(x < image.pitch && y < image.height);
  return pointer_to(image.address + y * image.pitch + x);
}

Copy between_peers(const cudaMemcpy3DPeerParms& p) {
  require_device(p.srcDevice | p.dstDevice);
  return {p.srcArray, p.srcPos, p.srcPtr, p.dstArray, p.dstPos, p.dstPtr, p.extent, cudaMemcpyDeviceToDevice};
}

Fill slice_of(cudaPitchedPtr to, int value, cudaExtent extent, size_t z) {
  void* const slice = pointer_to(address_of(to.ptr) + z * to.pitch * to.ysize);
  return {slice, to.pitch, static_cast<unsigned>(value), 1, extent.width, extent.height};
}

}  // namespace

CUDART(cudaMemcpy)(void* to, const void* from, size_t bytes, Kind kind) {
  return api([&] { submit_and_wait(flat_copy(to, from, bytes, kind)); });
}
CUDART(cudaMemcpyAsync)(void* to, const void* from, size_t bytes, Kind kind, cudaStream_t stream) {
  return api([&] { submit(stream, flat_copy(to, from, bytes, kind)); });
}

CUDART(cudaMemcpy2D)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                     Kind kind) {
  return api([&] { submit_and_wait(pitched(to, to_pitch, from, from_pitch, width, height, kind)); });
}
CUDART(cudaMemcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                          Kind kind, cudaStream_t stream) {
  return api([&] { submit(stream, pitched(to, to_pitch, from, from_pitch, width, height, kind)); });
}

CUDART(cudaMemcpy3D)(const cudaMemcpy3DParms* copy) {
  return api([&] { submit_and_wait(at(copy)); });
}
CUDART(cudaMemcpy3DAsync)(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return api([&] { submit(stream, at(copy)); });
}

CUDART(cudaMemcpyPeerAsync)(void* to, int to_device, const void* from, int from_device, size_t bytes,
                            cudaStream_t stream) {
  return api([&] {
    require_device(to_device | from_device);
    submit(stream, flat_copy(to, from, bytes, cudaMemcpyDeviceToDevice));
  });
}
CUDART(cudaMemcpyPeer)(void* to, int to_device, const void* from, int from_device, size_t bytes) {
  return stridescope_cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, nullptr);
}

CUDART(cudaMemcpy3DPeer)(const cudaMemcpy3DPeerParms* copy) {
  return api([&] { submit_and_wait(between_peers(at(copy))); });
}
CUDART(cudaMemcpy3DPeerAsync)(const cudaMemcpy3DPeerParms* copy, cudaStream_t stream) {
  return api([&] { submit(stream, between_peers(at(copy))); });
}

CUDART(cudaMemcpyToSymbol)(const void* symbol, const void* from, size_t bytes, size_t offset, Kind kind) {
  return api([&] { submit_and_wait(copy_to_symbol(symbol, from, bytes, offset, kind)); });
}
CUDART(cudaMemcpyToSymbolAsync)(const void* symbol, const void* from, size_t bytes, size_t offset, Kind kind,
                                cudaStream_t stream) {
  return api([&] { submit(stream, copy_to_symbol(symbol, from, bytes, offset, kind)); });
}

CUDART(cudaMemcpyFromSymbol)(void* to, const void* symbol, size_t bytes, size_t offset, Kind kind) {
  return api([&] { submit_and_wait(copy_from_symbol(to, symbol, bytes, offset, kind)); });
}
CUDART(cudaMemcpyFromSymbolAsync)(void* to, const void* symbol, size_t bytes, size_t offset, Kind kind,
                                  cudaStream_t stream) {
  return api([&] { submit(stream, copy_from_symbol(to, symbol, bytes, offset, kind)); });
}

CUDART(cudaMemcpy2DToArray)(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                            size_t height, Kind kind) {
  return api([&] { submit_and_wait(to_array(to, x, y, from, pitch, width, height, kind)); });
}
CUDART(cudaMemcpy2DToArrayAsync)(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                 size_t height, Kind kind, cudaStream_t stream) {
  return api([&] { submit(stream, to_array(to, x, y, from, pitch, width, height, kind)); });
}

CUDART(cudaMemcpy2DFromArray)(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                              size_t height, Kind kind) {
  return api([&] { submit_and_wait(from_array(to, pitch, from, x, y, width, height, kind)); });
}
CUDART(cudaMemcpy2DFromArrayAsync)(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                   size_t height, Kind kind, cudaStream_t stream) {
  return api([&] { submit(stream, from_array(to, pitch, from, x, y, width, height, kind)); });
}

CUDART(cudaMemcpy2DArrayToArray)(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                 size_t from_y, size_t width, size_t height, Kind kind) {
  return api([&] {
    submit_and_wait(counting_elements({.srcArray = const_cast<cudaArray_t>(from),
                                       .srcPos = {from_x, from_y, 0},
                                       .dstArray = to,
                                       .dstPos = {to_x, to_y, 0},
                                       .extent = {width, height, 1},
                                       .kind = kind}));
  });
}

CUDART(cudaMemcpyToArray)(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, Kind kind) {
  return api([&] { submit_and_wait(flat_copy(byte_of(to, x, y), from, bytes, kind)); });
}
CUDART(cudaMemcpyToArrayAsync)(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, Kind kind,
                               cudaStream_t stream) {
  return api([&] { submit(stream, flat_copy(byte_of(to, x, y), from, bytes, kind)); });
}

CUDART(cudaMemcpyFromArray)(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, Kind kind) {
  return api([&] { submit_and_wait(flat_copy(to, byte_of(from, x, y), bytes, kind)); });
}
CUDART(cudaMemcpyFromArrayAsync)(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, Kind kind,
                                 cudaStream_t stream) {
  return api([&] { submit(stream, flat_copy(to, byte_of(from, x, y), bytes, kind)); });
}

CUDART(cudaMemcpyArrayToArray)(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                               size_t from_y, size_t bytes, Kind kind) {
  return api([&] { submit_and_wait(flat_copy(byte_of(to, to_x, to_y), byte_of(from, from_x, from_y), bytes, kind)); });
}

CUDART(cudaMemsetAsync)(void* to, int value, size_t bytes, cudaStream_t stream) {
  return api([&] { submit(stream, Fill{to, bytes, static_cast<unsigned>(value), 1, bytes, 1}); });
}
CUDART(cudaMemset)(void* to, int value, size_t bytes) {
  return api([&] { submit_and_wait(Fill{to, bytes, static_cast<unsigned>(value), 1, bytes, 1}); });
}

CUDART(cudaMemset2DAsync)(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return api([&] { submit(stream, Fill{to, pitch, static_cast<unsigned>(value), 1, width, height}); });
}
CUDART(cudaMemset2D)(void* to, size_t pitch, int value, size_t width, size_t height) {
  return api([&] { submit_and_wait(Fill{to, pitch, static_cast<unsigned>(value), 1, width, height}); });
}

CUDART(cudaMemset3DAsync)(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return api([&] {
    for (size_t z = 0; z < extent.depth; ++z) submit(stream, slice_of(to, value, extent, z));
  });
}
CUDART(cudaMemset3D)(cudaPitchedPtr to, int value, cudaExtent extent) {
  return api([&] {
    for (size_t z = 0; z < extent.depth; ++z) submit_and_wait(slice_of(to, value, extent, z));
  });
}

}  // namespace stridescope::cuda
