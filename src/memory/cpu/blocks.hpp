// A record for each stretch of 64 lines that the program has touched, numbered densely so that an outer cache's tag
// fits in 32 bits. What is the same for all its lines, such as where they lie in each cache, is worked out once.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "memory/cpu/access.hpp"
#include "memory/cpu/dense_index.hpp"
#include "support/error.hpp"

namespace stridescope::memory {

class Blocks {
 public:
  static constexpr unsigned kShift = 6;
  static constexpr std::uint32_t kPlaceMask = (1 << kShift) - 1;

  struct Block {
    std::uint64_t number;
    std::uint64_t sharers;                   // The cores that have touched it, modulo 64.
    std::array<std::uint32_t, 2> first_set;  // In each outer cache.
    std::uint64_t owned;                     // A bit for each line that some core may have to itself.
  };

  explicit Blocks(unsigned line_shift) : index_(Access::kAddressBits - line_shift - kShift), blocks_(1) {}

  // The index of the line's block, or 0.
  std::uint32_t find(std::uint64_t line) const { return index_.find(line >> kShift); }
  std::uint32_t add(const Block& block) {
    if (blocks_.size() == 1 << (32 - kShift)) throw Error("the program touches more than 2^32 cache lines");
    blocks_.push_back(block);
    return index_.add(block.number);
  }

  // A line's id is never 0.
  static std::uint32_t id_of(std::uint32_t index, std::uint64_t line) { return index << kShift | (line & kPlaceMask); }
  Block& block_of(std::uint32_t id) { return blocks_[id >> kShift]; }
  const Block& block_of(std::uint32_t id) const { return blocks_[id >> kShift]; }
  std::uint64_t line_of(std::uint32_t id) const { return block_of(id).number << kShift | (id & kPlaceMask); }
  std::size_t size() const { return blocks_.size(); }

 private:
  DenseIndex index_;
  std::vector<Block> blocks_;
};

}  // namespace stridescope::memory
