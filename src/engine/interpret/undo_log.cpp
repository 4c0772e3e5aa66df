#include "engine/interpret/undo_log.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace stridescope::engine {

void UndoLog::save(const Allocation& allocation, std::uint64_t offset, const memory::LanePattern& pattern,
                   unsigned bytes) {
  std::unique_lock<std::mutex> lock;
  std::uint64_t previous = ~0ULL;
  Chunk* chunk = nullptr;
  for (const unsigned lane : SetBits(pattern.lanes)) {
    const std::uint64_t address = allocation.address + offset + pattern.offsets[lane];
    if (const std::uint64_t start = address / kChunkBytes * kChunkBytes; start != previous) {
      previous = start;
      Shard& shard = shards_[(start * 0x9e3779b97f4a7c15 >> 32) % shards_.size()];
      lock = {};
      lock = std::unique_lock(shard.mutex);
      // Neighbouring ranges of the host's own memory may share a chunk.
      const auto [place, added] = shard.chunks.try_emplace(std::max(start, allocation.address));
      chunk = &place->second;
      if (added) {
        chunk->allocation = &allocation;
        chunk->begin = place->first - allocation.address;
        chunk->end = std::min(start + kChunkBytes - allocation.address, allocation.size);
        std::copy(allocation.data + chunk->begin, allocation.data + chunk->end, chunk->bytes.begin());
        const std::uint8_t* const words = allocation.defined.words();
        if (chunk->end > allocation.defined.prefix())
          std::copy(words + chunk->begin / 4, words + divide_up(chunk->end, 4), chunk->defined.begin());
      }
    }
    if (allocation.exposed) chunk->stored[address % kChunkBytes / 64] |= low_bits(bytes) << address % 64;
  }
}

void UndoLog::restore(DeviceMemory& memory) {
  for (const Shard& shard : shards_) {
    for (const auto& [address, chunk] : shard.chunks) {
      const Allocation& allocation = *chunk.allocation;
      if (chunk.end > allocation.defined.prefix()) {
        std::copy_n(chunk.defined.begin(), divide_up(chunk.end, 4) - chunk.begin / 4,
                    allocation.defined.words() + chunk.begin / 4);
      }
      if (!allocation.exposed || std::ranges::min(chunk.stored) == ~0ULL) {
        std::copy_n(chunk.bytes.begin(), chunk.end - chunk.begin, allocation.data + chunk.begin);
        continue;
      }
      for (std::uint64_t at = 0; at < chunk.end - chunk.begin; ++at) {
        const std::uint64_t bit = (address + at) % kChunkBytes;
        if ((chunk.stored[bit / 64] >> bit % 64 & 1) != 0) allocation.data[chunk.begin + at] = chunk.bytes[at];
      }
    }
  }
  for (Allocation* allocation : allocations_) memory.free(*allocation);
}

}  // namespace stridescope::engine
