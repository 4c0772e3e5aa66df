// The allocations that the program has made, and what CUDA knows about each beyond its bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "engine/device_memory.hpp"
#include "frontends/cuda/core/handles.hpp"
#include "runtime/queues/allocations.hpp"
#include "support/files.hpp"

namespace stridescope::cuda {

// Stream-ordered allocations come straight from device memory, so a use after free is still caught. A pool only keeps
// the accounts.
struct Pool {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  std::uint64_t used = 0, most_used = 0, reserved = 0, most_reserved = 0;
  std::uint64_t largest = 0;  // 0 if it has no bound.
  // What it has from the driver. When the host waits, it gives back what is idle and over its release threshold.
  std::uint64_t held = 0, held_since_wait = 0;
  std::map<cudaMemPoolAttr, std::uint64_t> settings;
};

// Pages of a file in memory, which is how two processes, or two addresses, come to share device memory.
class SharedPages {
 public:
  // Refuses if the system does. With a place, the pages replace what is mapped there and leave it reserved.
  SharedPages(FileDescriptor file, std::uint64_t size, std::uint64_t offset = 0, void* place = nullptr);
  SharedPages(const SharedPages&) = delete;
  SharedPages& operator=(const SharedPages&) = delete;
  ~SharedPages();

  static FileDescriptor new_file(std::uint64_t size);

  int file() const { return file_.get(); }
  std::byte* data() const { return data_; }
  std::uint64_t size() const { return size_; }

 private:
  FileDescriptor file_;
  std::uint64_t size_;
  bool is_placed_;
  std::byte* data_;
};

struct MemoryObject {
  enum class Source : std::uint8_t {
    device,
    managed,
    pinned,
    registered,  // The program's own memory.
    mapped,      // Device memory that lies in a mapping of ours: another process's, or cuMemMap's.
    graph,       // A graph's allocation, which keeps its address from one launch to the next.
  };

  engine::Allocation* allocation = nullptr;
  Source source = Source::device;
  unsigned flags = 0;
  std::shared_ptr<Pool> pool;
  CUcontext context = nullptr;
  CUmemAccess_flags access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  bool is_being_freed = false;  // By work that is queued.
  bool in_use = false;          // Of a graph's allocation: it has been made and not freed.
  std::shared_ptr<SharedPages> pages;
  // Of an exported block, its storage before the pages took its place. Of a graph's, its storage while it is freed.
  std::byte* private_data = nullptr;
};

// By address.
struct Blocks : std::map<std::uint64_t, MemoryObject> {};

// Refuses if the device is full.
MemoryObject& allocate(std::uint64_t size, MemoryObject::Source source);
MemoryObject& allocate(std::uint64_t size, MemoryObject::Source source, runtime::AllocationKind kind);
// Refuses if the range overlaps an allocation.
MemoryObject& adopt(void* start, std::uint64_t size, MemoryObject::Source source);
void release(MemoryObject& block);
void release_all(const std::function<bool(const MemoryObject&)>& belongs);
// The block that cudaFree would free. Refuses if there is none.
MemoryObject& block_to_free(const void* pointer);
// A graph's allocation keeps its address while it is freed, so that a use of it can be told.
void set_usable(MemoryObject& block, bool is_usable);
// As cudaFree does, once it has waited.
void free_pointer(const void* pointer);

// The block that starts at a pointer. Refuses, and says why, if there is none.
MemoryObject& block_at(const void* pointer, cudaError_t error = cudaErrorInvalidValue);
// Null outside all blocks.
MemoryObject* block_holding(const void* pointer);
MemoryObject* block_of(const engine::Allocation* allocation);

// The allocation that holds a range, or null for ordinary host memory. Refuses a range that overruns an allocation or
// lies in a freed one.
engine::Allocation* locate(std::uint64_t address, std::uint64_t bytes);

cudaMemoryType type_of(const engine::Allocation* allocation);

}  // namespace stridescope::cuda
