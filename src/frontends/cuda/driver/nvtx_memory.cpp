// NVTX's marks on pools: a kernel may use only the parts that the pool's owner has registered. A handle is an address.
#if __has_include(<nvtx3/nvToolsExtMem.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>
#define NVTX_EXT_TYPES_GUARD
#include <nvtx3/nvtxDetail/nvtxExtTypes.h>

#include <algorithm>

#include "frontends/cuda/core/api.hpp"

namespace stridescope::cuda {
namespace {

using engine::Pool;
using engine::Region;

// Calls visit(the allocation, the pool) for the pool that holds an address. Marks on other memory are ignored.
void with_pool(const void* pointer, auto visit) {
  const auto lock = Context::lock();
  engine::Allocation* const allocation = Context::get().memory().find(address_of(pointer));
  if (allocation == nullptr) return;
  auto& pools = allocation->pools;
  auto pool =
      std::ranges::find_if(pools, [&](const Pool& some) { return address_of(pointer) - some.address < some.size; });
  visit(*allocation, pool != pools.end() ? *pool : pools.emplace_back(Pool{allocation->address, allocation->size}));
}

void with_region(const void* pointer, auto visit) {
  with_pool(pointer, [&](const engine::Allocation&, Pool& pool) {
    if (const auto found = pool.regions.find(address_of(pointer)); found != pool.regions.end()) visit(found->second);
  });
}

template <class Element>
void for_each(const void* elements, std::size_t count, std::size_t size, auto visit) {
  for (std::size_t i = 0; i < count; ++i)
    visit(*reinterpret_cast<const Element*>(static_cast<const char*>(elements) + i * size), i);
}

nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  if (heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return nullptr;
  const auto& range = *static_cast<const nvtxMemVirtualRangeDesc_t*>(heap->typeSpecificDesc);
  with_pool(range.ptr, [&](const engine::Allocation& allocation, Pool& pool) {
    if (!pool.regions.empty()) return;
    pool.address = address_of(range.ptr);
    pool.size = std::min<std::uint64_t>(range.size, allocation.address + allocation.size - pool.address);
  });
  return static_cast<nvtxMemHeapHandle_t>(const_cast<void*>(range.ptr));
}

void unregister_heap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  with_pool(heap, [](engine::Allocation& allocation, const Pool& pool) {
    allocation.pools.erase(allocation.pools.begin() + (&pool - allocation.pools.data()));
  });
}

void reset_heap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  with_pool(heap, [](const engine::Allocation&, Pool& pool) {
    for (auto& [address, region] : pool.regions) region.freed = true;
  });
}

// It replaces the regions that it overlaps, but for its own name.
void place(const nvtxMemVirtualRangeDesc_t& range) {
  with_pool(range.ptr, [&](const engine::Allocation&, Pool& pool) {
    Region region{address_of(range.ptr),
                  std::min<std::uint64_t>(range.size, pool.address + pool.size - address_of(range.ptr))};
    auto first = pool.regions.lower_bound(region.address);
    if (first != pool.regions.end() && first->first == region.address && !first->second.freed)
      region.name = first->second.name;
    if (first != pool.regions.begin() && std::prev(first)->first + std::prev(first)->second.size > region.address)
      --first;
    pool.regions.erase(first, pool.regions.lower_bound(region.address + region.size));
    pool.regions[region.address] = region;
  });
}

void register_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  for_each<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements, batch->regionCount, batch->regionDescElementSize,
                                      [&](const nvtxMemVirtualRangeDesc_t& range, std::size_t i) {
                                        place(range);
                                        if (batch->regionHandleElementsOut != nullptr)
                                          batch->regionHandleElementsOut[i] =
                                              static_cast<nvtxMemRegionHandle_t>(const_cast<void*>(range.ptr));
                                      });
}

void resize_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  for_each<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements, batch->regionDescCount, batch->regionDescElementSize,
                                      [](const nvtxMemVirtualRangeDesc_t& range, std::size_t) { place(range); });
}

void unregister_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsUnregisterBatch_t* batch) {
  for_each<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize,
                               [](const nvtxMemRegionRef_t& reference, std::size_t) {
                                 with_region(reference.pointer, [](Region& region) { region.freed = true; });
                               });
}

void name_regions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsNameBatch_t* batch) {
  for_each<nvtxMemRegionNameDesc_t>(batch->regionElements, batch->regionCount, batch->regionElementSize,
                                    [](const nvtxMemRegionNameDesc_t& named, std::size_t) {
                                      if (named.nameType == NVTX_MESSAGE_TYPE_ASCII)
                                        with_region(named.region.pointer,
                                                    [&](Region& region) { region.name = named.name.ascii; });
                                    });
}

}  // namespace

STRIDESCOPE_EXPORT int stridescope_InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  if (module->moduleId != NVTX_EXT_MODULEID_MEM) return 0;
  const auto serve = [&](std::size_t slot, auto* function) {
    module->segments->functionSlots[slot] = reinterpret_cast<std::intptr_t>(function);
  };
  serve(NVTX3EXT_CBID_nvtxMemHeapRegister, register_heap);
  serve(NVTX3EXT_CBID_nvtxMemHeapUnregister, unregister_heap);
  serve(NVTX3EXT_CBID_nvtxMemHeapReset, reset_heap);
  serve(NVTX3EXT_CBID_nvtxMemRegionsRegister, register_regions);
  serve(NVTX3EXT_CBID_nvtxMemRegionsResize, resize_regions);
  serve(NVTX3EXT_CBID_nvtxMemRegionsUnregister, unregister_regions);
  serve(NVTX3EXT_CBID_nvtxMemRegionsName, name_regions);
  return 1;
}

}  // namespace stridescope::cuda
#endif
