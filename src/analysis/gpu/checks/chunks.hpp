// Memory for the records of global accesses. Fresh pages cost more than checking does, so launches pass theirs on.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <vector>

namespace stridescope::analysis::checks {

inline constexpr std::size_t kChunkBytes = 256 << 10;

struct ReturnChunk {
  void operator()(std::byte* chunk) const;
};
using Chunk = std::unique_ptr<std::byte, ReturnChunk>;

// It holds anything.
Chunk take_chunk();

// Hands out pieces of at most a chunk, and frees them all at its end.
class ChunkArena final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::vector<Chunk> chunks_;
  std::size_t used_ = kChunkBytes;  // Of the last.
};

}  // namespace stridescope::analysis::checks
