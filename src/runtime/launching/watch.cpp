#include "runtime/launching/watch.hpp"

#include <algorithm>
#include <utility>

#include "engine/host_memory.hpp"
#include "runtime/context.hpp"
#include "support/error.hpp"

namespace stridescope::runtime {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kSteps = 1'000'000'000;
constexpr auto kTimeBetweenChecks = 50ms;

}  // namespace

Watch::Watch(engine::Launch& launch, const std::string& name, ProgressBar::Style style)
    : launch_(launch), others_(std::move(launch.progress)), bar_(name, kSteps, style) {
  launch.progress = [this](const engine::LaunchProgress& done) {
    follow(done);
    return others_ ? others_(done) : engine::LaunchControl::proceed;
  };
}

void Watch::follow(const engine::LaunchProgress& done) {
  const double by_blocks = static_cast<double>(done.blocks) / static_cast<double>(launch_.grid.count());
  const double by_instructions =
      expected_instructions_ > 0 ? static_cast<double>(done.instructions) / expected_instructions_ : 0;
  bar_.update(
      static_cast<std::uint64_t>(kSteps * (by_instructions < 1 ? std::max(by_blocks, by_instructions) : by_blocks)));

  // Many short launches can fill the memory as well as one long one.
  static Clock::time_point next_check = Clock::now() + kTimeBetweenChecks;
  if (Clock::now() < next_check) return;
  next_check = Clock::now() + kTimeBetweenChecks;
  try {
    engine::require_host_memory(0);
  } catch (const Error& error) {
    Context::get().fail_and_exit(error.what());
  }
}

}  // namespace stridescope::runtime
