#include "frontends/cuda/core/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "frontends/cuda/core/contexts.hpp"
#include "support/format.hpp"

namespace stridescope::cuda {
namespace {

using engine::MemoryKind;

MemoryObject& add(engine::Allocation& allocation, MemoryObject::Source source, runtime::AllocationKind kind) {
  runtime::note_allocation(allocation, kind);
  return singleton<Blocks>()[allocation.address] = {
             .allocation = &allocation, .source = source, .context = current_context()};
}

runtime::AllocationKind kind_of(MemoryObject::Source source) {
  switch (source) {
    case MemoryObject::Source::device: return runtime::AllocationKind::device;
    case MemoryObject::Source::managed: return runtime::AllocationKind::managed;
    case MemoryObject::Source::pinned: return runtime::AllocationKind::pinned;
    case MemoryObject::Source::registered: return runtime::AllocationKind::registered;
    default: return runtime::AllocationKind::unpriced;
  }
}

// Host memory next to a registered range is not an overrun of it.
const engine::Allocation* nearest_own(std::uint64_t address) {
  const engine::Allocation* near = Context::get().memory().nearest(address);
  return near == nullptr || near->kind == MemoryKind::host ? nullptr : near;
}

}  // namespace

SharedPages::SharedPages(FileDescriptor file, std::uint64_t size, std::uint64_t offset, void* place)
    : file_(std::move(file)),
      size_(size),
      is_placed_(place != nullptr),
      data_(static_cast<std::byte*>(mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | (is_placed_ ? MAP_FIXED : 0),
                                         file_.get(), static_cast<off_t>(offset)))) {
  require(data_ != MAP_FAILED);
}

SharedPages::~SharedPages() {
  if (is_placed_) {
    static_cast<void>(mmap(data_, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
  } else {
    munmap(data_, size_);
  }
}

FileDescriptor SharedPages::new_file(std::uint64_t size) {
  FileDescriptor file(memfd_create("device memory", MFD_CLOEXEC));
  require(file && ftruncate(file.get(), static_cast<off_t>(size)) == 0, cudaErrorMemoryAllocation);
  return file;
}

MemoryObject& allocate(std::uint64_t size, MemoryObject::Source source) {
  return allocate(size, source, kind_of(source));
}

MemoryObject& allocate(std::uint64_t size, MemoryObject::Source source, runtime::AllocationKind priced_as) {
  const MemoryKind kind = source == MemoryObject::Source::managed  ? MemoryKind::managed
                          : source == MemoryObject::Source::pinned ? MemoryKind::pinned
                                                                   : MemoryKind::device;
  engine::Allocation* allocation = Context::get().memory().allocate(size, kind);
  if (allocation == nullptr) {
    refuse(cudaErrorMemoryAllocation, fmt::format("{} do not fit", format_bytes(static_cast<double>(size))));
  }
  return add(*allocation, source, priced_as);
}

MemoryObject& adopt(void* start, std::uint64_t size, MemoryObject::Source source) {
  engine::Allocation* allocation = Context::get().memory().adopt(start, size);
  require(allocation != nullptr, cudaErrorHostMemoryAlreadyRegistered);
  return add(*allocation, source, kind_of(source));
}

void release(MemoryObject& block) {
  engine::Allocation& allocation = *block.allocation;
  if (block.pool) block.pool->used -= allocation.size;
  if (block.private_data != nullptr) allocation.data = block.private_data;
  singleton<Blocks>().erase(allocation.address);
  runtime::release_allocation(allocation);
}

void release_all(const std::function<bool(const MemoryObject&)>& belongs) {
  for (auto entry = singleton<Blocks>().begin(); entry != singleton<Blocks>().end();) {
    MemoryObject& block = entry++->second;
    if (belongs(block)) release(block);
  }
}

MemoryObject& block_to_free(const void* pointer) {
  MemoryObject& block = block_at(pointer);
  const bool is_of_a_graph = block.source == MemoryObject::Source::graph;
  if (is_of_a_graph ? !block.in_use : block.is_being_freed)
    refuse(cudaErrorInvalidValue, "the memory was already freed");
  if (type_of(block.allocation) == cudaMemoryTypeHost) refuse(cudaErrorInvalidValue, "it is the host's memory");
  return block;
}

void set_usable(MemoryObject& block, bool is_usable) {
  engine::Allocation& allocation = *block.allocation;
  if (is_usable != allocation.freed()) return;
  if (!is_usable) engine::DeviceMemory::settle(allocation);
  std::swap(allocation.data, block.private_data);
  allocation.defined.reset(allocation.size);
  engine::DeviceMemory::changed(allocation);
}

void free_pointer(const void* pointer) {
  if (pointer == nullptr) return;
  MemoryObject& block = block_to_free(pointer);
  if (block.source != MemoryObject::Source::graph) return release(block);
  block.in_use = false;
  set_usable(block, false);
}

MemoryObject& block_at(const void* pointer, cudaError_t error) {
  const auto found = singleton<Blocks>().find(address_of(pointer));
  if (found != singleton<Blocks>().end()) return found->second;
  const engine::Allocation* near = nearest_own(address_of(pointer));
  refuse(error, near == nullptr ? "CUDA did not allocate this pointer"
                : near->freed() ? "the memory was already freed"
                                : "the pointer is not the start of an allocation");
}

MemoryObject* block_of(const engine::Allocation* allocation) {
  const auto found = allocation == nullptr ? singleton<Blocks>().end() : singleton<Blocks>().find(allocation->address);
  return found == singleton<Blocks>().end() ? nullptr : &found->second;
}

MemoryObject* block_holding(const void* pointer) { return block_of(Context::get().memory().find(address_of(pointer))); }

engine::Allocation* locate(std::uint64_t address, std::uint64_t bytes) {
  if (address == 0) refuse(cudaErrorInvalidValue, "a pointer is null");
  engine::Allocation* holder = Context::get().memory().find(address);
  // A graph that is being built may use what another allocates.
  if (const MemoryObject* block = holder == nullptr ? block_of(nearest_own(address)) : nullptr)
    holder = block->allocation;
  if (holder != nullptr && holder->holds(address, bytes)) {
    const MemoryObject* block = holder->kind == MemoryKind::host ? block_of(holder) : nullptr;
    if (block == nullptr || block->access != CU_MEM_ACCESS_FLAGS_PROT_NONE) return holder;
    refuse(cudaErrorInvalidValue, "cuMemSetAccess has given no access to the mapping");
  }
  const engine::Allocation* near = holder != nullptr ? holder : nearest_own(address);
  if (near == nullptr) return nullptr;
  if (near->freed()) refuse(cudaErrorInvalidValue, "the memory was already freed");
  refuse(cudaErrorInvalidValue, fmt::format("{} bytes at offset {} do not fit in {}, which has {} bytes", bytes,
                                            static_cast<std::int64_t>(address - near->address),
                                            near->name.empty() ? "the allocation" : near->name, near->size));
}

cudaMemoryType type_of(const engine::Allocation* allocation) {
  if (allocation == nullptr) return cudaMemoryTypeUnregistered;
  if (allocation->kind == MemoryKind::managed) return cudaMemoryTypeManaged;
  if (allocation->kind == MemoryKind::pinned) return cudaMemoryTypeHost;
  const bool is_registered = allocation->kind == MemoryKind::host &&
                             block_at(pointer_to(allocation->address)).source == MemoryObject::Source::registered;
  return is_registered ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

}  // namespace stridescope::cuda
