// What the allocations of graphs take. Nothing is kept in reserve, so there is nothing to trim.
#include <cstdint>

#include "frontends/cuda/core/memory.hpp"

namespace stridescope::cuda {

CUDART(cudaDeviceGetGraphMemAttribute)(int device, cudaGraphMemAttributeType attribute, void* value) {
  return api([&] {
    require_device(device);
    require(attribute >= cudaGraphMemAttrUsedMemCurrent && attribute <= cudaGraphMemAttrReservedMemHigh);
    std::uint64_t bytes = 0;
    for (const auto& [address, block] : singleton<Blocks>()) {
      if (block.source == MemoryObject::Source::graph) bytes += block.allocation->size;
    }
    at(static_cast<std::uint64_t*>(value)) = bytes;
  });
}

CUDART(cudaDeviceSetGraphMemAttribute)(int device, cudaGraphMemAttributeType attribute, void* value) {
  return api([&] {
    require_device(device);
    const bool is_high_mark = attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
    require(is_high_mark && at(static_cast<std::uint64_t*>(value)) == 0);
  });
}

CUDART(cudaDeviceGraphMemTrim)(int device) {
  return api([&] { require_device(device); });
}

}  // namespace stridescope::cuda
