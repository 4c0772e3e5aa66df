#pragma once

#include <cstdint>

#include "ptx/memory_model.hpp"

namespace stridescope::engine {

// Device addresses lie where Linux puts none of the host's own mappings.
inline constexpr std::uint64_t kFunctionAddresses = 0x20'0000'000000;
inline constexpr std::uint64_t kGenericWindows = 0x21'0000'000000;
inline constexpr std::uint64_t kFirstAllocation = 0x22'0000'000000;
inline constexpr std::uint64_t kAllocationsEnd = 0x50'0000'000000;
inline constexpr std::uint64_t kWindowBytes = 1ULL << 36;

// An address in a cluster's shared memory has its block's rank, plus 1, from this bit on. 0 is the thread's own block.
inline constexpr unsigned kNeighbourShift = 24;

constexpr std::uint32_t in_block_of_rank(std::uint32_t address, std::uint32_t rank) {
  return (address & ((1U << kNeighbourShift) - 1)) | (rank + 1) << kNeighbourShift;
}

// What cvta adds to an address in `space` to make it generic.
constexpr std::uint64_t window_base(ptx::Space space) {
  switch (space) {
    case ptx::Space::shared: return kGenericWindows + kWindowBytes / 2;
    case ptx::Space::local: return kGenericWindows + kWindowBytes * 3 / 2;
    case ptx::Space::parameter: return kGenericWindows + kWindowBytes * 5 / 2;
    default: return 0;
  }
}

// A window's base is in its middle, so a small negative index stays in the window and is reported there.
constexpr ptx::Space space_of_generic(std::uint64_t address) {
  switch ((address - kGenericWindows) / kWindowBytes) {
    case 0: return ptx::Space::shared;
    case 1: return ptx::Space::local;
    case 2: return ptx::Space::parameter;
    default: return ptx::Space::global;
  }
}

}  // namespace stridescope::engine
