#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/content_version.hpp"
#include "engine/defined_bytes.hpp"

namespace stridescope::engine {

enum class MemoryKind : std::uint8_t {
  device,    // The host cannot use the address, as on a card.
  constant,  // Device memory that ld.const reads.
  heap,      // From malloc in a kernel.
  managed,
  pinned,
  host,  // The program's own memory, made visible to kernels.
};

// What an allocation held once, or what a fill would make it hold.
struct Image;

// A part of an allocation that is an object of its own: an OpenCL sub-buffer, or what a pool has handed out.
struct Region {
  std::uint64_t address = 0, size = 0;
  bool readable = true, writable = true, freed = false;
  std::string name;
};

// A range whose owner says which parts are in use.
struct Pool {
  std::uint64_t address = 0, size = 0;
  std::map<std::uint64_t, Region> regions;  // By address.
};

struct Allocation {
  std::uint32_t id = 0;  // Counts up from 1 in order of creation.
  MemoryKind kind = MemoryKind::device;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  // Where the card's allocator would put it: packed, without the gaps that catch overruns. Caches index by this.
  std::uint64_t physical = 0;
  std::byte* data = nullptr;  // Null once freed.
  std::string name;           // The variable's name in the source, if it is one.
  DefinedBytes defined;

  ContentVersion version;
  std::shared_ptr<const Image> pending;  // If set, this is what it holds, and `data` and `defined` are out of date.
  bool defers_fills = false;             // Whoever sets this must settle it before any launch runs.
  bool exposed = false;                  // The host can read and write it unseen.
  bool uncomputed = false;               // A launch that was left out would have written it.

  bool is_across_the_bus = false;  // It lies in the host's memory.
  std::vector<Pool> pools;

  bool is_shared_with_host() const { return is_across_the_bus || kind == MemoryKind::managed; }
  bool freed() const { return data == nullptr; }
  bool holds(std::uint64_t start, std::uint64_t bytes) const {
    return bytes <= size && start - address <= size - bytes;
  }
};

// The device's address space. Allocations lie far apart, so an overrun lands in a gap and is traced to its source.
// Not thread-safe; during a launch only a kernel's malloc and free change it, while no other SM runs.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::uint64_t capacity) : capacity_(capacity) {}
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  // Null if the device is full. The bytes read as zero; device and constant ones count as undefined.
  Allocation* allocate(std::uint64_t size, MemoryKind kind, std::string name = {});
  // Null if the range overlaps an allocation.
  Allocation* adopt(void* host, std::uint64_t size);
  // The record stays, so that a later use can be explained, until forget_old_frees drops it.
  void free(Allocation& allocation);
  void forget_old_frees();

  // The live allocation that holds an address, or null.
  Allocation* find(std::uint64_t address) const;
  // The allocation, live or recently freed, that an address lies in or next to, or null.
  Allocation* nearest(std::uint64_t address) const;

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t used() const { return used_; }
  void set_heap_capacity(std::uint64_t bytes) { heap_capacity_ = bytes; }

  // Transfers for the runtime's copy calls. They keep track of which bytes are defined. Ranges must be valid.
  static std::span<const std::byte> read(const Allocation& from, std::uint64_t offset, std::uint64_t size);
  static void write(Allocation& to, std::uint64_t offset, std::span<const std::byte> bytes);
  static void copy(Allocation& to, std::uint64_t to_offset, const Allocation& from, std::uint64_t from_offset,
                   std::uint64_t size);
  static void fill(Allocation& to, std::uint64_t offset, std::uint64_t size, std::span<const std::byte> pattern);

  // Call it before anything but a launch or these transfers gets hold of Allocation::data.
  static void expose(Allocation& allocation);
  // A launch has stored to it.
  static void changed(Allocation& allocation);
  // Makes the version a digest of the bytes, so that equal contents have equal versions.
  static void identify(Allocation& allocation);
  static std::shared_ptr<const Image> image_of(Allocation& allocation);
  // Gives an allocation contents that it had before. The bytes move when something needs them.
  static void restore(Allocation& allocation, std::shared_ptr<const Image> image, const ContentVersion& version);
  static void settle(Allocation& allocation);

  // Calls visit(Allocation&) for each live allocation.
  void for_each(auto visit) const {
    for (const auto& [address, allocation] : allocations_) {
      if (!allocation->freed()) visit(*allocation);
    }
  }

 private:
  std::uint64_t* usage_of(MemoryKind kind);
  std::uint64_t next_address(std::uint64_t size);
  Allocation& insert(Allocation allocation);

  std::uint64_t capacity_;
  std::uint64_t heap_capacity_ = 8 << 20;  // CUDA's default.
  std::uint64_t used_ = 0, heap_used_ = 0;
  std::uint64_t cursor_ = 0, physical_cursor_ = 0;
  std::uint32_t next_id_ = 1;
  std::deque<std::pair<std::uint64_t, std::uint32_t>> freed_;  // Addresses and ids, oldest first.
  std::map<std::uint64_t, std::unique_ptr<Allocation>> allocations_;
};

}  // namespace stridescope::engine
