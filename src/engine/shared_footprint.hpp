#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/events.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {

// Gathers ranges of shared memory into pieces. A piece may come more than once.
class SharedFootprint {
 public:
  void clear() { pieces_.clear(); }
  std::span<const SharedPiece> pieces() const { return pieces_; }

  void add(std::uint64_t address, std::uint64_t bytes) {
    constexpr std::uint64_t kWords = SharedPiece::kBytes / 4;
    for (std::uint64_t word = address / 4, end = (address + bytes + 3) / 4; word < end;
         word = (word / kWords + 1) * kWords) {
      const auto index = static_cast<std::uint32_t>(word / kWords);
      if (pieces_.empty() || pieces_.back().index != index) pieces_.push_back({index, 0});
      pieces_.back().words |= low_bits(static_cast<unsigned>(std::min(end - word, kWords))) << word % kWords;
    }
  }
  void add(const Access& access) {
    for (const unsigned lane : SetBits(access.pattern->lanes)) add(access.address(lane), access.width);
  }

 private:
  std::vector<SharedPiece> pieces_;
};

}  // namespace stridescope::engine
