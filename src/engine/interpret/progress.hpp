// Tells waiting from working. Lanes that poll let the others run, and a launch in which every block keeps returning
// to the same state without changing memory is deadlocked.
#pragma once

#include <cstdint>
#include <span>

#include "engine/interpret/access.hpp"

namespace stridescope::engine {

// After an access that may see other threads' stores and changed nothing itself.
void note_poll(Executor& x, const Op& op, const Part& part);

// After anything that a wait may be made of: an access that may see other threads' stores, a fence or a sleep. Lanes
// that keep doing so let the rest of their warp run, whatever else their loop does.
void note_look(Executor& x);

class DeadlockDetector {
 public:
  explicit DeadlockDetector(const LaunchState& run) : run_(run) {}

  // Call after each round with the SMs that hold blocks.
  bool deadlocked(std::span<SmState* const> sms, bool progressed);
  // One fault for each site at which threads wait.
  std::vector<Fault> waiting_threads(std::span<SmState* const> sms) const;

 private:
  std::uint64_t fingerprint(const ThreadBlock& block) const;
  bool share_turns(std::span<SmState* const> sms);

  const LaunchState& run_;
  std::uint64_t idle_rounds_ = 0;
  bool watching_all_ = false;
};

}  // namespace stridescope::engine
