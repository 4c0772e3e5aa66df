// Stream-ordered allocation.
#include <algorithm>
#include <utility>

#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "support/bits.hpp"

namespace stridescope::cuda {
namespace {

struct DevicePools {
  Pool* fallback = &create<Pool>();
  Pool* current = fallback;
};

runtime::AllocationKind take_from(Pool& pool, std::uint64_t size) {
  constexpr std::uint64_t kChunkBytes = 32 << 20;
  if (std::exchange(pool.held_since_wait, runtime::wait_count()) != runtime::wait_count()) {
    const auto threshold = pool.settings.find(cudaMemPoolAttrReleaseThreshold);
    const std::uint64_t kept = threshold != pool.settings.end() ? threshold->second : 0;
    pool.held = std::min(pool.held, std::max(round_up(pool.used, kChunkBytes), kept));
  }
  if (pool.used + size <= pool.held) return runtime::AllocationKind::pooled;
  pool.held = round_up(pool.used + size, kChunkBytes);
  return runtime::AllocationKind::pool_growth;
}

void* allocate_in_stream(std::size_t size, const std::shared_ptr<Pool>& pool, cudaStream_t stream) {
  if (size == 0) return nullptr;
  if (find_stream(stream).capture) {
    const auto memory = std::make_shared<GraphMemory>(size);
    submit(stream, Allocate{memory});
    return memory->pointer();
  }
  if (pool->largest != 0 && size > pool->largest - pool->used)
    refuse(cudaErrorMemoryAllocation, "the pool's maxSize is reached");
  MemoryObject& block = allocate(size, MemoryObject::Source::device, take_from(*pool, size));
  block.pool = pool;
  pool->used += size;
  pool->reserved = std::max(pool->reserved, pool->used);
  pool->most_used = std::max(pool->most_used, pool->used);
  pool->most_reserved = std::max(pool->most_reserved, pool->reserved);
  const std::uint64_t address = block.allocation->address;
  submit(stream, runtime::Command{runtime::Lifetime{address, true}});
  return pointer_to(address);
}

// The reuse policies are ints, and the rest 64-bit sizes.
bool is_policy(cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

std::uint64_t& value_of(Pool& pool, cudaMemPoolAttr attribute) {
  switch (attribute) {
    case cudaMemPoolAttrReservedMemCurrent: return pool.reserved;
    case cudaMemPoolAttrReservedMemHigh: return pool.most_reserved;
    case cudaMemPoolAttrUsedMemCurrent: return pool.used;
    case cudaMemPoolAttrUsedMemHigh: return pool.most_used;
    default: return pool.settings.try_emplace(attribute, is_policy(attribute) ? 1 : 0).first->second;
  }
}

}  // namespace

CUDART(cudaMallocFromPoolAsync)(void** pointer, std::size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return api([&] {
    require(pointer != nullptr);
    *pointer = allocate_in_stream(size, share<Pool>(pool), stream);
  });
}

CUDART(cudaMallocAsync)(void** pointer, std::size_t size, cudaStream_t stream) {
  return api([&] {
    require(pointer != nullptr);
    *pointer = allocate_in_stream(size, share<Pool>(singleton<DevicePools>().current), stream);
  });
}

CUDART(cudaFreeAsync)(void* pointer, cudaStream_t stream) {
  return api([&] {
    if (pointer == nullptr) return;
    require(!find_stream(stream).capture || block_at(pointer).source == MemoryObject::Source::graph);
    submit(stream, Free{pointer});
  });
}

CUDART(cudaDeviceGetDefaultMemPool)(cudaMemPool_t* pool, int device) {
  return api([&] {
    require_device(device);
    at(pool) = Handle{singleton<DevicePools>().fallback};
  });
}

CUDART(cudaDeviceGetMemPool)(cudaMemPool_t* pool, int device) {
  return api([&] {
    require_device(device);
    at(pool) = Handle{singleton<DevicePools>().current};
  });
}

CUDART(cudaDeviceSetMemPool)(int device, cudaMemPool_t pool) {
  return api([&] {
    require_device(device);
    singleton<DevicePools>().current = &lookup<Pool>(pool);
  });
}

CUDART(cudaMemPoolCreate)(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return api([&] {
    if (at(properties).location.type != cudaMemLocationTypeDevice) unsupported("A pool of host memory");
    require_device(properties->location.id);
    at(pool) = Handle{&(create<Pool>() = {.largest = properties->maxSize})};
  });
}

CUDART(cudaMemPoolDestroy)(cudaMemPool_t pool) {
  return api([&] {
    auto& pools = singleton<DevicePools>();
    require(&lookup<Pool>(pool) != pools.fallback);
    if (&lookup<Pool>(pool) == pools.current) pools.current = pools.fallback;
    destroy<Pool>(pool);
  });
}

CUDART(cudaMemPoolSetAttribute)(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return api([&] {
    require(attribute != cudaMemPoolAttrReservedMemCurrent && attribute != cudaMemPoolAttrUsedMemCurrent);
    value_of(lookup<Pool>(pool), attribute) =
        is_policy(attribute) ? at(static_cast<unsigned*>(value)) : at(static_cast<std::uint64_t*>(value));
  });
}

CUDART(cudaMemPoolGetAttribute)(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return api([&] {
    const std::uint64_t answer = value_of(lookup<Pool>(pool), attribute);
    if (is_policy(attribute)) {
      at(static_cast<int*>(value)) = static_cast<int>(answer);
    } else {
      at(static_cast<std::uint64_t*>(value)) = answer;
    }
  });
}

CUDART(cudaMemPoolTrimTo)(cudaMemPool_t handle, std::size_t kept) {
  return api([&] {
    auto& pool = lookup<Pool>(handle);
    pool.reserved = std::max(pool.used, std::min(pool.reserved, kept));
  });
}

CUDART(cudaMemPoolGetAccess)(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
  return api([&] {
    lookup<Pool>(pool);
    at(flags) =
        at(location).type == cudaMemLocationTypeDevice ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  });
}

}  // namespace stridescope::cuda
