// The host's memory that backs the device's. A page costs nothing until it is written.
#pragma once

#include <cstdint>

#include "engine/device_memory.hpp"

namespace stridescope::engine {

// Up to this size an allocation gets huge pages at once. A larger one may be touched only here and there.
inline constexpr std::uint64_t kLargestAlwaysDense = 32 << 20;

// Asks for huge pages, for a range that will be written all over.
void expect_dense(const Allocation& allocation, std::uint64_t offset, std::uint64_t size);

// What this process could still take: the least that the machine and its control groups allow.
std::uint64_t available_host_bytes();

// Throws Error, with the cause, unless the host has room for `bytes` more.
void require_host_memory(std::uint64_t bytes);
// The same for the pages of a range that it does not hold yet.
void require_backing(const Allocation& allocation, std::uint64_t offset, std::uint64_t size);

}  // namespace stridescope::engine
