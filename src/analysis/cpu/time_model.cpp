#include "analysis/cpu/time_model.hpp"

#include <algorithm>
#include <cmath>

namespace stridescope::replay {
namespace {

using profile::Metric;

constexpr double kFewestSamples = 16;
// Time beyond this many times the waits has some cause that the model does not know, and no fix is credited with it.
constexpr double kLargestWaitScale = 4;
// What recording an access adds to the program's own time, and the share of that time up to which the clock is trusted.
constexpr double kCyclesToRecord = 4, kLargestShareRecording = 0.3;

}  // namespace

double TimeModel::Loop::cycles_without(const LoopCycles& saved) const {
  const auto rest = [](double cycles, double less) { return std::max(0.0, cycles - less); };
  return std::hypot(compute_scale * rest(described->compute_cycles, saved.compute) +
                        wait_scale * rest(described->branch_miss_cycles, saved.branch_misses),
                    (saved.ends_conflict ? std::min(wait_scale, compute_scale) : wait_scale) *
                        rest(described->stall_cycles, saved.stalls));
}

void TimeModel::Loop::agree_with(double measured) {
  constexpr double kLargestShareComputing = 0.95;
  constexpr int kHalvings = 16;
  // A small difference is as likely the work's as the waits'.
  constexpr double kLargestComputeScale = 1.25;
  const double ratio = measured / std::max(1.0, cycles);
  const double most_computing = kLargestShareComputing * measured / std::max(1.0, described->compute_cycles);
  compute_scale = std::max(std::min(ratio, kLargestComputeScale), std::min(1.0, most_computing));
  double low = 0, high = kLargestWaitScale;
  for (int halving = 0; halving < kHalvings; ++halving) {
    wait_scale = (low + high) / 2;
    (cycles_without({}) < measured ? low : high) = wait_scale;
  }
  cycles = measured;
}

TimeModel::TimeModel(const profile::Cpu& cpu, bool uses_clock) {
  const std::optional<profile::Clock>& clock = cpu.time.clock;
  const double hertz = cpu.facts.clock_mhz * 1e6;
  const bool is_timed =
      uses_clock && cpu.facts.is_host && clock &&
      kCyclesToRecord * cpu.metrics[Metric::modelled_accesses] < kLargestShareRecording * clock->seconds * hertz;
  for (const profile::CpuLoop& described : cpu.time.loops) {
    Loop loop{&described};
    loop.cycles = loop.cycles_without({});
    // A loop with few samples took little time, whatever the model says.
    const double least_told = is_timed ? kFewestSamples * clock->seconds / std::max(1.0, clock->samples) * hertz : 0;
    if (is_timed && std::max(loop.cycles, described.seconds * hertz) > least_told)
      loop.agree_with(std::max(described.seconds * hertz, least_told / 2));
    total_ += loop.cycles;
    loops_.emplace(described.where, loop);
  }
  if (is_timed) total_ = std::max(total_, clock->seconds * hertz);
  // Profiles from before loops were recorded count a cycle for each access.
  if (loops_.empty())
    total_ = cpu.metrics[Metric::stall_cycles] + cpu.metrics[Metric::loads] + cpu.metrics[Metric::stores];
}

double TimeModel::share_saved(const CyclesByLoop& savings) const {
  double cycles = 0;
  for (const auto& [where, saved] : savings) {
    if (const auto loop = loops_.find(where); loop != loops_.end())
      cycles += loop->second.cycles_without({}) - loop->second.cycles_without(saved);
    if (loops_.empty()) cycles += saved.stalls;
  }
  return total_ > 0 ? std::clamp(cycles / total_, 0.0, 1.0) : 0;
}

double TimeModel::share_of(const profile::CpuLoop& loop) const {
  const auto found = loops_.find(loop.where);
  return found != loops_.end() && total_ > 0 ? found->second.cycles / total_ : 0;
}

const profile::CpuLoop* TimeModel::hottest_loop() const {
  const Loop* hottest = nullptr;
  for (const auto& [where, loop] : loops_) {
    if (where.line != 0 && (!hottest || loop.cycles > hottest->cycles)) hottest = &loop;
  }
  return hottest ? hottest->described : nullptr;
}

}  // namespace stridescope::replay
