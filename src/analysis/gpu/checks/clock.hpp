// A vector clock over all the threads of a launch: up to which of its block's times each thread's accesses are ordered
// before the clock's holder.
//
// A grid has millions of threads, and a look-back scan hands a clock from each block to the next. So a clock is an
// immutable Patricia tree whose copies share their branches, and a join costs only as much as the two clocks differ.
#pragma once

#include <cstdint>
#include <memory>

#include "memory/gpu/lane_pattern.hpp"

namespace stridescope::analysis::checks {

// Counts the synchronisations of one block. An access carries the count at which it ran.
using Time = std::uint32_t;

struct Thread {
  std::uint64_t block = 0;
  std::uint32_t warp = 0, lane = 0;
};

class Clock {
 public:
  struct Node;

  Clock() = default;
  // Each holds the accesses that ran before `time`.
  static Clock of_block(std::uint64_t block, Time time);
  static Clock of_lanes(std::uint64_t block, std::uint32_t warp, memory::LaneMask lanes, Time time);

  bool empty() const { return root_ == nullptr; }
  bool covers(const Thread& thread, Time time) const;
  // True if that changed the clock's identity, as any gain does.
  bool join(const Clock& other);

 private:
  explicit Clock(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  std::shared_ptr<const Node> root_;
};

}  // namespace stridescope::analysis::checks
