// Dry runs that leave out most turns of long counted loops, and count what those turns would have executed.
//
// A loop is counted if every way out of it is an integer comparison whose two sides approach each other by the same
// step in each turn. A warp then makes four short bursts of turns, spread from the first turn to the last. Between
// them, the registers that change by a fixed step jump ahead, and the bursts on either side stand for the gap.
#pragma once

#include <memory>
#include <span>

#include "engine/launch.hpp"

namespace stridescope::engine {

inline constexpr std::uint32_t kFewestLoopTurns = 16;

bool has_loops(const Kernel& kernel);

class ShortLoops {
 public:
  // The kernel must outlive this.
  explicit ShortLoops(const Kernel& kernel);
  ~ShortLoops();

  // Runs a launch of the kernel that keeps no writes, with Launch::loop_turns set. Outcome::full_executions stays
  // empty if no turn was left out. Otherwise the values that the kernel computed, and so its faults, mean nothing.
  Outcome run(const Launch& launch, std::span<LaunchObserver* const> observers);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::engine
