// Looks after a launch while it runs: shows how far it is, and stops it before the host runs out of memory.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "engine/launch.hpp"
#include "support/progress.hpp"

namespace stridescope::runtime {

// While it lives, it hears of the launch's progress before whoever else asked to.
class Watch {
 public:
  Watch(engine::Launch& launch, const std::string& name, ProgressBar::Style style);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { launch_.progress = std::move(others_); }

  // Blocks that are all still running say nothing of the time left, but their instructions do.
  void expect(double instructions) { expected_instructions_ = instructions; }

 private:
  using Clock = std::chrono::steady_clock;

  void follow(const engine::LaunchProgress& done);

  engine::Launch& launch_;
  std::function<engine::LaunchControl(const engine::LaunchProgress&)> others_;
  ProgressBar bar_;
  double expected_instructions_ = 0;
};

}  // namespace stridescope::runtime
