#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "engine/device_memory.hpp"
#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::engine {

// Keeps what a sample overwrites, so that the program never sees its effects.
class UndoLog {
 public:
  // Call before a warp stores around `offset`. Thread-safe.
  void save(const Allocation& allocation, std::uint64_t offset, const memory::LanePattern& pattern);
  void allocated(Allocation& allocation) { allocations_.push_back(&allocation); }
  void restore(DeviceMemory& memory);

 private:
  std::mutex mutex_;
  std::unordered_map<std::byte*, std::vector<std::byte>> chunks_;
  std::vector<Allocation*> allocations_;
};

}  // namespace stridescope::engine
