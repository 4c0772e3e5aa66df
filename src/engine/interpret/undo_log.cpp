#include "engine/interpret/undo_log.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace stridescope::engine {

void UndoLog::save(const Allocation& allocation, std::uint64_t offset, const memory::LanePattern& pattern) {
  // Chunks are aligned in the device's addresses, as accesses are, so none is split.
  constexpr std::uint64_t kChunk = 512;
  const std::scoped_lock lock(mutex_);
  std::uint64_t previous = ~0ULL;
  for (const unsigned lane : SetBits(pattern.lanes)) {
    const std::uint64_t chunk = (allocation.address + offset + pattern.offsets[lane]) / kChunk * kChunk;
    if (chunk == previous) continue;
    previous = chunk;
    std::byte* const begin = allocation.data + (std::max(chunk, allocation.address) - allocation.address);
    std::byte* const end = allocation.data + std::min(chunk + kChunk - allocation.address, allocation.size);
    chunks_.try_emplace(begin, begin, end);
  }
}

void UndoLog::restore(DeviceMemory& memory) {
  for (const auto& [place, bytes] : chunks_) std::ranges::copy(bytes, place);
  for (Allocation* allocation : allocations_) memory.free(*allocation);
}

}  // namespace stridescope::engine
