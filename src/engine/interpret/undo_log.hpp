#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "engine/device_memory.hpp"
#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::engine {

// Keeps what a dry run overwrites, so that the program never sees its effects.
class UndoLog {
 public:
  // Call before the lanes of a warp each store `bytes` around `offset`. Thread-safe.
  void save(const Allocation& allocation, std::uint64_t offset, const memory::LanePattern& pattern, unsigned bytes);
  void allocated(Allocation& allocation) { allocations_.push_back(&allocation); }
  void restore(DeviceMemory& memory);

 private:
  // Chunks are aligned in the device's addresses, as accesses are, so none is split.
  static constexpr std::uint64_t kChunkBytes = 256;

  struct Chunk {
    const Allocation* allocation;
    std::uint64_t begin, end;  // Offsets in it.
    std::array<std::byte, kChunkBytes> bytes;
    std::array<std::uint8_t, kChunkBytes / 4> defined;
    // A bit for each byte that was stored to, where the host may be using the others meanwhile.
    std::array<std::uint64_t, kChunkBytes / 64> stored;
  };

  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<std::uint64_t, Chunk> chunks;  // By address.
  };

  std::array<Shard, 32> shards_;
  std::vector<Allocation*> allocations_;
};

}  // namespace stridescope::engine
