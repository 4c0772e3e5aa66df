// Memory and events that processes share. Each process has its own model of the device, and only the bytes are common.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "runtime/quick.hpp"

namespace stridescope::cuda {
namespace {

// What an opaque handle holds.
struct Export {
  pid_t process = 0;
  int file = -1;
  std::uint64_t size = 0;
};
static_assert(sizeof(Export) <= sizeof(cudaIpcMemHandle_t) && sizeof(Export) <= sizeof(cudaMemPoolPtrExportData));

template <class Opaque>
Opaque exported(const void* pointer) {
  MemoryObject* block = block_holding(pointer);
  require(block != nullptr && block->source == MemoryObject::Source::device);
  engine::Allocation& allocation = *block->allocation;
  if (!block->pages) {
    runtime::before_host_reads(allocation);
    engine::DeviceMemory::expose(allocation);
    block->pages = std::make_shared<SharedPages>(SharedPages::new_file(allocation.size), allocation.size);
    std::memcpy(block->pages->data(), allocation.data, allocation.size);
    block->private_data = std::exchange(allocation.data, block->pages->data());
    allocation.defined.define(0, allocation.size);  // The other process's stores go unseen.
  }
  const Export contents{getpid(), block->pages->file(), allocation.size};
  Opaque handle{};
  std::memcpy(handle.reserved, &contents, sizeof contents);
  return handle;
}

void* imported(const void* handle) {
  Export contents;
  std::memcpy(&contents, handle, sizeof contents);
  FileDescriptor file(open(fmt::format("/proc/{}/fd/{}", contents.process, contents.file).c_str(), O_RDWR | O_CLOEXEC));
  // Only a file in memory has seals, so a stale handle cannot open one of the program's own files.
  if (!file || fcntl(file.get(), F_GET_SEALS) < 0 ||
      lseek(file.get(), 0, SEEK_END) != static_cast<off_t>(contents.size)) {
    refuse(cudaErrorInvalidResourceHandle, "the memory behind the handle is gone");
  }
  const auto pages = std::make_shared<SharedPages>(std::move(file), contents.size);
  adopt(pages->data(), pages->size(), MemoryObject::Source::mapped).pages = pages;
  Context::get().leave_unchecked("races between the processes that share memory");
  return pages->data();
}

}  // namespace

CUDART(cudaIpcGetMemHandle)(cudaIpcMemHandle_t* handle, void* pointer) {
  return api([&] { at(handle) = exported<cudaIpcMemHandle_t>(pointer); });
}
CUDART(cudaIpcOpenMemHandle)(void** pointer, cudaIpcMemHandle_t handle, unsigned /*flags*/) {
  return api([&] { at(pointer) = imported(&handle); });
}
CUDART(cudaIpcCloseMemHandle)(void* pointer) {
  return api([&] {
    require(block_at(pointer).source == MemoryObject::Source::mapped);
    release(block_at(pointer));
  });
}

// Work that is ready runs before its call returns, so processes need share nothing of an event.
CUDART(cudaIpcGetEventHandle)(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  return api([&] {
    require((lookup<Event>(event).flags & cudaEventInterprocess) != 0, cudaErrorInvalidResourceHandle);
    at(handle) = {};
  });
}
CUDART(cudaIpcOpenEventHandle)(cudaEvent_t* event, cudaIpcEventHandle_t /*handle*/) {
  return api([&] { at(event) = Handle{&(create<Event>() = {cudaEventInterprocess | cudaEventDisableTiming})}; });
}

// Nor of a pool, since each pointer is exported by itself.
CUDART(cudaMemPoolExportToShareableHandle)(void* handle, cudaMemPool_t pool, cudaMemAllocationHandleType type,
                                           unsigned /*flags*/) {
  return api([&] {
    lookup<Pool>(pool);
    require(type == cudaMemHandleTypePosixFileDescriptor, cudaErrorNotSupported);
    at(static_cast<int*>(handle)) = dup(SharedPages::new_file(0).get());
  });
}
CUDART(cudaMemPoolImportFromShareableHandle)(cudaMemPool_t* pool, void* /*handle*/, cudaMemAllocationHandleType type,
                                             unsigned /*flags*/) {
  return api([&] {
    require(type == cudaMemHandleTypePosixFileDescriptor, cudaErrorNotSupported);
    at(pool) = Handle{&create<Pool>()};
  });
}

CUDART(cudaMemPoolExportPointer)(cudaMemPoolPtrExportData* handle, void* pointer) {
  return api([&] { at(handle) = exported<cudaMemPoolPtrExportData>(pointer); });
}
CUDART(cudaMemPoolImportPointer)(void** pointer, cudaMemPool_t pool, cudaMemPoolPtrExportData* handle) {
  return api([&] {
    lookup<Pool>(pool);
    at(pointer) = imported(&at(handle));
  });
}

}  // namespace stridescope::cuda
