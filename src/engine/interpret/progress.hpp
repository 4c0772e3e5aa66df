// Tells waiting from working. Lanes that poll let the others run, and a launch in which every block keeps returning
// to the same state without changing memory is deadlocked.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "engine/interpret/access.hpp"

namespace stridescope::engine {

// After an access that may see other threads' stores and changed nothing itself.
void note_poll(Executor& x, const Op& op, const Part& part);

// After anything that a wait may be made of: an access that may see other threads' stores, a fence or a sleep. Lanes
// that keep doing so let the rest of their warp run, whatever else their loop does.
void note_look(Executor& x);

// After an atomic that changed memory.
inline void note_change(Executor& x) {
  x.progressed = true;
  x.warp->polls = {};
  x.warp->repeated_polls = 0;
}

class DeadlockDetector {
 public:
  // `unpack` makes a block's registers whole, where compiled code has left them otherwise.
  DeadlockDetector(const LaunchState& run, std::function<void(ThreadBlock&)> unpack)
      : run_(run), unpack_(std::move(unpack)) {}

  // Call after each round with the SMs that hold blocks.
  bool deadlocked(std::span<SmState* const> sms, bool progressed);
  // One fault for each site at which threads wait.
  std::vector<Fault> waiting_threads(std::span<SmState* const> sms) const;

 private:
  std::uint64_t fingerprint(const ThreadBlock& block) const;
  bool share_turns(std::span<SmState* const> sms);

  const LaunchState& run_;
  std::function<void(ThreadBlock&)> unpack_;
  std::uint64_t idle_rounds_ = 0;
  bool watching_all_ = false;
};

}  // namespace stridescope::engine
