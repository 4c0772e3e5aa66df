// Learns about a launch from some of its blocks, whose writes are undone.
#pragma once

#include <optional>
#include <vector>

#include "runtime/launching/history.hpp"
#include "runtime/launching/repeats.hpp"
#include "runtime/observation.hpp"

namespace stridescope::runtime {

// Whether blocks of the launch can run without a trace.
bool allows_dry_runs(const engine::Launch& launch);

// `count` blocks, one from each equal part of a grid of `blocks`.
std::vector<std::uint64_t> spread_blocks(std::uint64_t blocks, std::uint64_t count);

// A smaller device at a few moments of a launch: what some neighbouring SMs hold at its start, at its end and between.
struct Windows {
  std::vector<std::uint64_t> blocks;  // In the order in which to deal them out.
  std::uint32_t sms = 1;
};
Windows choose_windows(std::uint64_t blocks, std::uint32_t sms, std::uint32_t blocks_per_sm, double affordable_blocks);

class DryRuns {
 public:
  // A handful of blocks.
  struct Survey {
    analysis::Counters counters;  // Of those blocks.
    LaunchSize size;
    double spent = 0;
  };

  // Blocks from all over the grid, without the caches and the checks.
  struct Census {
    analysis::Executions executions;  // Of the whole launch.
    analysis::GridTrends trends;
    bool is_lower_bound = false;
    double spent = 0;
  };

  struct Sample {
    analysis::Counters counters;  // Of what ran.
    Census census;
    std::vector<profile::Fault> check_faults, execution_faults;
    double checked_instructions = 0, spent = 0;
  };

  DryRuns(Context::State& context, Function::State& function, KernelHistory& history, Repeats& repeats,
          const engine::Launch& launch);

  // A launch that does more than `work_of_interest` need not be told from an endless one.
  Survey survey(double work_of_interest);
  Census census(const LaunchSize& size, double work);
  // For a launch that has been cut off. It is brief, and no signal stops it.
  Census last_census();
  Sample sample(const LaunchSize& size, double work);
  // Adds blocks that reach code which the sample did not.
  void extend(Sample& sample, std::vector<std::uint64_t> blocks, double work);

 private:
  engine::Launch part(Windows windows, double instruction_limit, std::uint32_t loop_turns) const;
  engine::Launch first_wave(const engine::Launch& failed) const;
  engine::Outcome run(const engine::Launch& part, std::span<engine::LaunchObserver* const> observers);
  Observation observe_part(engine::Launch& part);
  void take_faults(const engine::Launch& part, Observation& seen, Sample& sample) const;

  Context::State& context_;
  Function::State& function_;
  KernelHistory& history_;
  Repeats& repeats_;
  const engine::Launch& launch_;
  double blocks_;
  bool heeds_signals_ = true;
};

}  // namespace stridescope::runtime
