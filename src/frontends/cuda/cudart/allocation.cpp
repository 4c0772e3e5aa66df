// Device, pinned, registered and managed memory.
#include <algorithm>

#include "frontends/cuda/core/attributes.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "runtime/queues/managed_pages.hpp"
#include "support/bits.hpp"

namespace stridescope::cuda {
namespace {

using Source = MemoryObject::Source;

void* new_pointer(std::uint64_t size, Source source, unsigned flags = 0) {
  refuse_during_capture();
  if (size == 0) return nullptr;
  MemoryObject& block = allocate(size, source);
  block.flags = flags;
  return pointer_to(block.allocation->address);
}

cudaPitchedPtr new_pitched(cudaExtent extent) {
  const auto alignment = static_cast<std::uint64_t>(device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT));
  const std::uint64_t pitch = round_up(extent.width, alignment);
  std::uint64_t size = 0;
  require(pitch >= extent.width && !__builtin_mul_overflow(pitch, extent.height, &size) &&
              !__builtin_mul_overflow(size, extent.depth, &size),
          cudaErrorMemoryAllocation);
  return {new_pointer(size, Source::device), pitch, extent.width, extent.height};
}

MemoryObject& host_block(const void* pointer) {
  MemoryObject* block = block_holding(pointer);
  if (block == nullptr || type_of(block->allocation) == cudaMemoryTypeDevice) {
    refuse(cudaErrorInvalidValue, "the memory is neither pinned nor registered");
  }
  return *block;
}

engine::Allocation& require_managed(const void* pointer, std::size_t size) {
  engine::Allocation* const allocation = size == 0 ? nullptr : locate(address_of(pointer), size);
  if (type_of(allocation) != cudaMemoryTypeManaged) refuse(cudaErrorInvalidValue, "the range is not managed memory");
  return *allocation;
}

// As CUDA 12 names one.
cudaMemLocation location_of(int device) {
  return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, std::max(device, 0)};
}

}  // namespace

CUDART(cudaMalloc)(void** pointer, std::size_t size) {
  return api([&] {
    require(pointer != nullptr);
    *pointer = new_pointer(size, Source::device);
  });
}

CUDART(cudaMallocManaged)(void** pointer, std::size_t size, unsigned flags) {
  return api([&] {
    require(pointer != nullptr && (flags == cudaMemAttachGlobal || flags == cudaMemAttachHost));
    *pointer = new_pointer(size, Source::managed);
  });
}

CUDART(cudaHostAlloc)(void** pointer, std::size_t size, unsigned flags) {
  return api([&] {
    require(pointer != nullptr && flags <= (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
    *pointer = new_pointer(size, Source::pinned, flags);
  });
}
CUDART(cudaMallocHost)(void** pointer, std::size_t size) { return stridescope_cudaHostAlloc(pointer, size, 0); }

CUDART(cudaMallocPitch)(void** pointer, std::size_t* pitch, std::size_t width, std::size_t height) {
  return api([&] {
    require(pointer != nullptr && pitch != nullptr);
    const cudaPitchedPtr made = new_pitched({width, height, 1});
    *pointer = made.ptr;
    *pitch = made.pitch;
  });
}

CUDART(cudaMalloc3D)(cudaPitchedPtr* pointer, cudaExtent extent) {
  return api([&] {
    require(pointer != nullptr);
    *pointer = new_pitched(extent);
  });
}

CUDART(cudaFree)(void* pointer) {
  return api([&] {
    refuse_during_capture();
    if (pointer == nullptr) return;
    // The memory of a pool is freed without a wait.
    if (!block_to_free(pointer).pool || !runtime::is_idle()) finish_work();
    singleton<DeviceState>().reveal();
    free_pointer(pointer);
  });
}

CUDART(cudaFreeHost)(void* pointer) {
  return api([&] {
    if (pointer == nullptr) return;
    finish_work();
    singleton<DeviceState>().reveal();
    MemoryObject& block = block_at(pointer);
    if (block.source != Source::pinned) refuse(cudaErrorInvalidValue, "the memory is not pinned");
    release(block);
  });
}

CUDART(cudaHostRegister)(void* pointer, std::size_t size, unsigned flags) {
  return api([&] {
    const engine::Allocation* const known = Context::get().memory().find(address_of(pointer));
    require(pointer != nullptr && size != 0 && (known == nullptr || known->kind == engine::MemoryKind::host));
    adopt(pointer, size, Source::registered).flags = flags;
  });
}

CUDART(cudaHostUnregister)(void* pointer) {
  return api([&] {
    finish_work();
    require(Context::get().memory().find(address_of(pointer)) != nullptr, cudaErrorHostMemoryNotRegistered);
    MemoryObject& block = block_at(pointer);
    require(block.source == Source::registered);
    release(block);
  });
}

CUDART(cudaHostGetDevicePointer)(void** device_pointer, void* pointer, unsigned flags) {
  return api([&] {
    require(flags == 0);
    host_block(pointer);
    at(device_pointer) = pointer;
  });
}

CUDART(cudaHostGetFlags)(unsigned* flags, void* pointer) {
  return api([&] { at(flags) = host_block(pointer).flags | cudaHostAllocMapped; });
}

CUDART(cudaMemGetInfo)(std::size_t* free, std::size_t* total) {
  return api([&] {
    const engine::DeviceMemory& memory = Context::get().memory();
    set_optional(free, memory.capacity() - memory.used());
    set_optional(total, memory.capacity());
  });
}

// It writes field by field, since the struct is shorter in CUDA 12.
CUDART(cudaPointerGetAttributes)(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&] {
    const cudaMemoryType type = at(attributes).type = type_of(Context::get().memory().find(address_of(pointer)));
    attributes->device = type == cudaMemoryTypeUnregistered ? cudaInvalidDeviceId : 0;
    attributes->devicePointer = type == cudaMemoryTypeUnregistered ? nullptr : const_cast<void*>(pointer);
    attributes->hostPointer = type == cudaMemoryTypeDevice ? nullptr : const_cast<void*>(pointer);
  });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaMemPrefetchAsync(const void* pointer, std::size_t size,
                                                                cudaMemLocation to, unsigned /*flags*/,
                                                                cudaStream_t stream) {
  return api([&] {
    require_managed(pointer, size);
    const bool to_device = to.type == cudaMemLocationTypeDevice;
    if (to_device) require_device(to.id);
    submit(stream, runtime::Command{runtime::Prefetch{{address_of(pointer), size}, to_device}}, true);
  });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaMemPrefetchAsync(const void* pointer, std::size_t size, int device,
                                                                  cudaStream_t stream) {
  return stridescope_cudaMemPrefetchAsync(pointer, size, location_of(device), 0, stream);
}

// Advice on most of an allocation counts for all of it.
STRIDESCOPE_EXPORT cudaError_t stridescope_cudaMemAdvise(const void* pointer, std::size_t size, cudaMemoryAdvise advice,
                                                         cudaMemLocation place) {
  return api([&] {
    engine::Allocation& allocation = require_managed(pointer, size);
    const bool is_about_reads = advice == cudaMemAdviseSetReadMostly || advice == cudaMemAdviseUnsetReadMostly;
    const bool is_device = place.type == cudaMemLocationTypeDevice;
    require(is_about_reads || !is_device || place.id == 0);
    if (2 * size < allocation.size) return;
    if (is_about_reads)
      advise_managed(allocation, runtime::ManagedAdvice::read_mostly, advice == cudaMemAdviseSetReadMostly);
    if (advice == cudaMemAdviseSetPreferredLocation || advice == cudaMemAdviseUnsetPreferredLocation) {
      advise_managed(allocation, runtime::ManagedAdvice::stays_on_host,
                     advice == cudaMemAdviseSetPreferredLocation && !is_device);
    }
  });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaMemAdvise(const void* pointer, std::size_t size,
                                                           cudaMemoryAdvise advice, int device) {
  return stridescope_cudaMemAdvise(pointer, size, advice, location_of(device));
}

CUDART(cudaStreamAttachMemAsync)(cudaStream_t stream, void* pointer, std::size_t size, unsigned /*flags*/) {
  return api([&] {
    find_stream(stream);
    require_managed(pointer, std::max<std::size_t>(size, 1));
  });
}

CUDART(cudaGetSymbolAddress)(void** pointer, const void* symbol) {
  return api([&] { at(pointer) = pointer_to(find_variable(symbol).address); });
}
CUDART(cudaGetSymbolSize)(std::size_t* size, const void* symbol) {
  return api([&] { at(size) = find_variable(symbol).size; });
}

}  // namespace stridescope::cuda
