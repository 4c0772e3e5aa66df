// An mbarrier's word in shared memory. From the top it holds the bytes that it waits for, its phase, the arrivals that
// it expects in each phase, and those still missing.
#pragma once

#include <cstdint>

#include "engine/interpret/executor.hpp"

namespace stridescope::engine::mbarrier {

inline constexpr std::uint64_t kCountMask = 0xFFFFF, kPhaseBit = 1ULL << 40;
inline constexpr unsigned kExpectedShift = 20, kBytesShift = 41;

// Also what arrive_drop takes away.
inline std::uint64_t with_count(std::uint32_t count) { return (count & kCountMask) * (1 + (1ULL << kExpectedShift)); }
inline std::uint64_t bytes_completed(std::uint32_t bytes) { return std::uint64_t{bytes} << kBytesShift; }
inline std::uint64_t bytes_expected(std::uint32_t bytes) { return -bytes_completed(bytes); }
inline std::uint32_t parity(std::uint64_t word) { return (word & kPhaseBit) != 0 ? 1 : 0; }

std::uint64_t word_at(const ThreadBlock& owner, std::uint32_t address);
MbarrierState state_at(const ThreadBlock& owner, std::uint32_t address);

// Takes counts away from the word, and returns whether that completed a phase.
bool count_down(ThreadBlock& owner, std::uint32_t address, std::uint64_t counts);

}  // namespace stridescope::engine::mbarrier
