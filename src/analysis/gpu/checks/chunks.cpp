#include "analysis/gpu/checks/chunks.hpp"

#include <sys/mman.h>

#include <mutex>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kMostKeptBytes = 256 << 20;

struct Pool {
  std::mutex mutex;
  std::vector<std::byte*> warm, released;  // The pages of the released ones have gone back to the system.
};

Pool& pool() {
  static auto* const pool = new Pool;  // Never destroyed: a program may launch from its own static destructors.
  return *pool;
}

}  // namespace

void ReturnChunk::operator()(std::byte* chunk) const {
  const std::scoped_lock lock(pool().mutex);
  if (pool().warm.size() * kChunkBytes < kMostKeptBytes) return pool().warm.push_back(chunk);
  madvise(chunk, kChunkBytes, MADV_DONTNEED);
  pool().released.push_back(chunk);
}

Chunk take_chunk() {
  const std::scoped_lock lock(pool().mutex);
  std::vector<std::byte*>& from = pool().warm.empty() ? pool().released : pool().warm;
  if (from.empty()) {
    // Large shadows are touched all over, so huge pages save both faults and TLB misses.
    auto* const page = static_cast<std::byte*>(::operator new(kHugePage, std::align_val_t{kHugePage}));
    madvise(page, kHugePage, MADV_HUGEPAGE);
    for (std::size_t end = kHugePage; end != 0; end -= kChunkBytes) from.push_back(page + end - kChunkBytes);
  }
  Chunk chunk(from.back());
  from.pop_back();
  return chunk;
}

void* ChunkArena::do_allocate(std::size_t bytes, std::size_t alignment) {
  used_ = round_up(used_, alignment) + bytes;
  if (used_ > kChunkBytes) {
    chunks_.push_back(take_chunk());
    used_ = bytes;
  }
  return chunks_.back().get() + used_ - bytes;
}

}  // namespace stridescope::analysis::checks
