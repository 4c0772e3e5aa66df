// Tells waiting from working. Lanes that poll let the others run, and a launch in which every block keeps returning
// to the same state without changing memory is deadlocked.
#pragma once

#include <cstdint>
#include <span>

#include "engine/interpret/access.hpp"

namespace stridescope::engine {

// After an access that may see other threads' stores and changed nothing itself.
void note_poll(Executor& x, const Op& op, const Part& part);

class DeadlockDetector {
 public:
  explicit DeadlockDetector(const LaunchState& run) : run_(run) {}

  // Call after each round with the SMs that hold blocks.
  bool deadlocked(std::span<SmState* const> sms, bool progressed);
  // One fault for each site at which threads wait.
  std::vector<Fault> waiting_threads(std::span<SmState* const> sms) const;

 private:
  std::uint64_t fingerprint(const ThreadBlock& block) const;

  const LaunchState& run_;
  std::uint64_t idle_rounds_ = 0;
  bool watching_all_ = false;
};

}  // namespace stridescope::engine
