// Lets Ctrl-C end a long launch in good order, so that the blocks which ran are reported.
#pragma once

#include <chrono>
#include <optional>

#include "engine/launch.hpp"

namespace stridescope::runtime {

// While it lives, a signal that would kill the program is put off. The program's own handlers stay as
// they are. Only one may live at a time.
class Interruption {
 public:
  Interruption() = default;
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // Call it between rounds. After a signal, the resident blocks get a short time to finish.
  engine::LaunchControl control();

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> stop_at_;
  bool listens_ = false;
};

// Whether a signal has been put off. Whoever launched then records what it has, and lets the signal end the process.
bool was_interrupted();
void end_if_interrupted();

}  // namespace stridescope::runtime
