// The order of a launch that nobody observes, and whose blocks cannot wait for each other.
//
// The card's order, with thousands of warps taking short turns, is only worth its cost to observers. Here an SM takes a
// run of neighbouring blocks and finishes one before it starts the next, so registers and data stay in the host's
// cache. A block's own warps take turns as they always do. Nothing in this order depends on the number of host threads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/interpret/reductions.hpp"

namespace stridescope::engine {

class IndependentBlocks {
 public:
  static bool suits(const Launch& launch);

  // Each SM has one slot.
  IndependentBlocks(const LaunchState& run, std::span<SmState> sms);

  // Gives runs of blocks, from `next` on, to the SMs that have none. Returns the block after those.
  std::uint64_t deal(std::uint64_t next, const LaunchProgress& done);
  // A round's first phase.
  void run_turn(Executor& x, unsigned thread, SmState& sm);
  // Its second. Returns whether memory changed.
  bool apply_reductions();
  void name_witnesses(std::span<BasicBlockCount> counts) const;

 private:
  // The first block in which a basic block ran, by round and SM.
  struct Sighting {
    std::uint64_t turn = 0, block = 0;
    std::uint32_t basic_block = 0;
  };
  struct alignas(64) Lookout {
    std::vector<std::uint32_t> unseen;
    std::vector<Sighting> sightings;
  };

  const LaunchState& run_;
  std::span<SmState> sms_;
  std::uint64_t turn_instructions_;
  unsigned owners_;
  std::vector<ReductionLog> logs_;
  std::vector<Lookout> lookouts_;  // For each host thread.
};

}  // namespace stridescope::engine
