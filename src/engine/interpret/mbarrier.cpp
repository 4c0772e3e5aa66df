#include "engine/interpret/mbarrier.hpp"

#include <cstring>

namespace stridescope::engine::mbarrier {

std::uint64_t word_at(const ThreadBlock& owner, std::uint32_t address) {
  std::uint64_t word = 0;
  std::memcpy(&word, owner.shared.data + address, sizeof word);
  return word;
}

MbarrierState state_at(const ThreadBlock& owner, std::uint32_t address) {
  const std::uint64_t word = word_at(owner, address);
  return {.missing_arrivals = static_cast<std::uint32_t>(word & kCountMask),
          .expected_arrivals = static_cast<std::uint32_t>(word >> kExpectedShift & kCountMask),
          .missing_bytes = static_cast<std::int32_t>(static_cast<std::int64_t>(word) >> kBytesShift),
          .parity = parity(word)};
}

bool count_down(ThreadBlock& owner, std::uint32_t address, std::uint64_t counts) {
  std::uint64_t word = word_at(owner, address) - counts;
  const bool completes = (word & kCountMask) == 0 && word >> kBytesShift == 0;
  if (completes) word = (word ^ kPhaseBit) + (word >> kExpectedShift & kCountMask);
  std::memcpy(owner.shared.data + address, &word, sizeof word);
  return completes;
}

}  // namespace stridescope::engine::mbarrier
