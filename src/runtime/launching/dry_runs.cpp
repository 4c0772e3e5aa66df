#include "runtime/launching/dry_runs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/gpu/cost/pipeline/recorder.hpp"
#include "analysis/gpu/ordering/footprint.hpp"
#include "support/bits.hpp"

namespace stridescope::runtime {
namespace {

using End = engine::Outcome::End;

constexpr std::uint64_t kSurveyedWarps = 64, kMostSurveyedBlocks = 8;
constexpr double kLeastSurveyLimit = 1e6, kMostSurveyLimit = 8e6;
constexpr double kWorkOfADryRun = 20e3, kWorkOfALastCensus = 2e6;
constexpr double kFewestCountedBlocks = 32, kMostCountedBlocks = 1024;
constexpr std::uint64_t kFewestWindows = 3, kMostWindows = 6;
constexpr double kLongestTurnsFactor = 64;

// The same in every run, and in step with no pattern of a grid.
double jitter(std::uint64_t index) { return static_cast<double>((index + 1) * 0x9e3779b97f4a7c15 >> 11) * 0x1p-53; }

bool is_found_by_checks(const profile::Fault& fault) {
  using enum profile::Rule;
  const profile::Rule rule = fault.rule();
  return rule == data_race || rule == uninitialized_read || rule == redundant_store || rule == needless_fence;
}

// A pipeline's loops keep the phases of its mbarriers, so they need every turn.
bool can_shorten_loops(const KernelHistory& history, const engine::Launch& launch) {
  return history.has_loops() && !analysis::PipelineRecorder::applies_to(*launch.kernel);
}

// Blocks that wait for others do not always come to a deadlock without them: they may count, or work on, as they wait.
bool may_lack_other_blocks(const engine::Launch& part, const engine::Outcome& outcome) {
  if (outcome.end == End::deadlock) return true;
  return outcome.end == End::sample_limit && part.blocks_to_run() < part.grid.count() &&
         std::ranges::count(analysis::polling_sites(*part.kernel), true) != 0;
}

// About as many blocks as before, from the clusters that held them.
void take_whole_clusters(const engine::Launch& launch, Windows& windows) {
  const std::uint32_t size = launch.cluster_size();
  std::vector<std::uint64_t> clusters;
  std::set<std::uint64_t> seen;
  for (const std::uint64_t block : windows.blocks) {
    if (seen.insert(launch.cluster_of(block)).second) clusters.push_back(launch.cluster_of(block));
  }
  const std::uint64_t count = divide_up(windows.blocks.size(), size);
  windows = {.sms = static_cast<std::uint32_t>(divide_up(windows.sms, size) * size)};
  for (std::uint64_t index = 0; index < count; ++index) {
    for (std::uint32_t rank = 0; rank < size; ++rank)
      windows.blocks.push_back(launch.block_in_cluster(clusters[index * clusters.size() / count], rank));
  }
}

}  // namespace

bool allows_dry_runs(const engine::Launch& launch) {
  return !launch.kernel->uses.heap && !launch.kernel->uses.child_launches && !may_talk_to_host(launch);
}

std::vector<std::uint64_t> spread_blocks(std::uint64_t blocks, std::uint64_t count) {
  count = std::clamp<std::uint64_t>(count, 1, blocks);
  const auto start = [&](std::uint64_t part) { return blocks / count * part + blocks % count * part / count; };
  std::vector<std::uint64_t> chosen(count);
  for (std::uint64_t part = 0; part < count; ++part)
    chosen[part] =
        start(part) + static_cast<std::uint64_t>(jitter(part) * static_cast<double>(start(part + 1) - start(part)));
  return chosen;
}

// Block b goes to SM b % sms, so a window is a rectangle in a table that has a column for each SM.
Windows choose_windows(std::uint64_t blocks, std::uint32_t sms, std::uint32_t blocks_per_sm, double affordable_blocks) {
  const std::uint64_t columns = std::min<std::uint64_t>(sms, blocks), rows = divide_up(blocks, columns);
  const std::uint64_t resident = std::min<std::uint64_t>(std::max(blocks_per_sm, 1U), rows);
  const auto full_sms = std::max<std::uint64_t>(
      std::min(affordable_blocks, static_cast<double>(blocks)) / static_cast<double>(resident), 1);
  const std::uint64_t count =
      std::min(std::clamp(full_sms / (2 * columns), kFewestWindows, kMostWindows), divide_up(full_sms, 2));
  const std::uint64_t width = std::min(full_sms / count, columns);
  const std::uint64_t depth = std::min(resident * (full_sms / count / width), rows);
  const std::uint64_t slack = blocks - std::min(blocks, (depth - 1) * columns + width);
  const std::uint64_t side_by_side = count * width <= columns ? count : 1;

  Windows windows{.sms = static_cast<std::uint32_t>(side_by_side * width)};
  std::set<std::uint64_t> taken;
  for (std::uint64_t first = 0; first < count; first += side_by_side) {
    for (std::uint64_t row = 0; row < depth; ++row) {
      for (std::uint64_t window = first; window < first + side_by_side; ++window) {
        const std::uint64_t start =
            count == 1 ? slack / 2 : slack / (count - 1) * window + slack % (count - 1) * window / (count - 1);
        for (std::uint64_t column = 0; column < width; ++column) {
          const std::uint64_t block = start + row * columns + column;
          if (block < blocks && taken.insert(block).second) windows.blocks.push_back(block);
        }
      }
    }
  }
  return windows;
}

DryRuns::DryRuns(Context::State& context, Function::State& function, KernelHistory& history, Repeats& repeats,
                 const engine::Launch& launch)
    : context_(context),
      function_(function),
      history_(history),
      repeats_(repeats),
      launch_(launch),
      blocks_(static_cast<double>(launch.grid.count())) {}

engine::Launch DryRuns::part(Windows windows, double instruction_limit, std::uint32_t loop_turns) const {
  repeats_.settle();
  if (launch_.cluster_size() > 1) take_whole_clusters(launch_, windows);
  engine::Launch part = launch_;
  part.sms = windows.sms;
  part.threads = std::min(part.threads, windows.sms);
  part.blocks = std::move(windows.blocks);
  part.keeps_writes = part.check_definedness = false;
  part.instruction_limit = static_cast<std::uint64_t>(instruction_limit);
  part.loop_turns = can_shorten_loops(history_, launch_) ? loop_turns : 0;
  part.expected_instructions = 0;
  // What an interrupted run reports comes from here, so no blocks are held back until the time is up.
  part.progress = [this](const engine::LaunchProgress&) {
    using enum engine::LaunchControl;
    return launch_.progress && launch_.progress({}) == stop && heeds_signals_ ? stop : proceed;
  };
  return part;
}

// Blocks that wait for each other wait only for those that start before them or with them.
engine::Launch DryRuns::first_wave(const engine::Launch& failed) const {
  const std::uint64_t wave = std::uint64_t{launch_.sms} * launch_.blocks_per_sm;
  std::vector<std::uint64_t> blocks(std::min(std::max(wave, failed.blocks_to_run()), launch_.grid.count()));
  std::iota(blocks.begin(), blocks.end(), 0);
  return part({std::move(blocks), launch_.sms},
              std::max(static_cast<double>(failed.instruction_limit), kMostSurveyLimit), 0);
}

engine::Outcome DryRuns::run(const engine::Launch& part, std::span<engine::LaunchObserver* const> observers) {
  return part.loop_turns != 0 ? history_.short_loops().run(part, observers) : engine::run(part, observers);
}

DryRuns::Survey DryRuns::survey(double work_of_interest) {
  const std::uint64_t warps = divide_up(launch_.block.count(), launch_.kernel->warp_width);
  std::vector<std::uint64_t> blocks = spread_blocks(
      launch_.grid.count(), std::min({kSurveyedWarps / warps, kMostSurveyedBlocks, launch_.grid.count() / 4}));
  const auto count = static_cast<std::uint32_t>(blocks.size());
  engine::Launch few = part({std::move(blocks), std::min(count, launch_.sms)},
                            std::clamp(work_of_interest * count / blocks_, kLeastSurveyLimit, kMostSurveyLimit),
                            engine::kFewestLoopTurns);
  Survey survey;
  for (bool is_retry = false;; is_retry = true) {
    const auto observer = context_.cost_model.observer(few, function_.compiled());
    const engine::Outcome outcome = run(few, std::array<engine::LaunchObserver*, 1>{observer.get()});
    survey.counters = observer->finish(outcome);
    const double work = work_of(*launch_.kernel, survey.counters), started = survey.counters.blocks;
    survey.spent += kWorkOfADryRun + work;
    if (may_lack_other_blocks(few, outcome) && !is_retry && blocks_ > 1) {
      few = first_wave(few);
      continue;
    }
    analysis::Counters whole = survey.counters;
    scale_to(whole, *launch_.kernel, analysis::executions_of(outcome, blocks_ / started), blocks_);
    survey.size = {
        outcome.end == End::sample_limit ? std::numeric_limits<double>::infinity() : work_of(*launch_.kernel, whole),
        work / started, survey.spent,
        outcome.end == End::finished ? analysis::instructions_of(*launch_.kernel, whole.basic_blocks) : 0};
    return survey;
  }
}

DryRuns::Census DryRuns::census(const LaunchSize& size, double work) {
  // Short loops cost accuracy only where turns differ, so they pay as soon as they allow a fair number of blocks.
  const double in_full = work / (size.work / blocks_);
  const bool is_shortened = in_full < std::min(blocks_, kFewestCountedBlocks);
  const double affordable = is_shortened ? work / std::max(size.short_block_work, 1.0) : in_full;
  std::vector<std::uint64_t> blocks =
      spread_blocks(launch_.grid.count(), static_cast<std::uint64_t>(std::min(affordable, kMostCountedBlocks)));
  const auto count = static_cast<std::uint32_t>(blocks.size());
  engine::Launch some = part({std::move(blocks), count}, std::max(4 * work, kMostSurveyLimit),
                             is_shortened ? engine::kFewestLoopTurns : 0);
  analysis::TrendObserver trends(some);
  engine::Outcome outcome = run(some, std::array<engine::LaunchObserver*, 1>{&trends});
  Census census{.trends = trends.finish(outcome)};
  if (may_lack_other_blocks(some, outcome)) outcome = run(some = first_wave(some), {});
  census.executions = analysis::executions_of(outcome, blocks_ / static_cast<double>(some.blocks_to_run()));
  census.is_lower_bound = outcome.end != End::finished;
  outcome.full_executions.clear();
  census.spent = kWorkOfADryRun + analysis::instructions_of(*launch_.kernel, analysis::executions_of(outcome)) / 2;
  return census;
}

DryRuns::Census DryRuns::last_census() {
  heeds_signals_ = false;
  return census(survey(0).size, kWorkOfALastCensus);
}

Observation DryRuns::observe_part(engine::Launch& part) {
  if (part.loop_turns == 0) return observe(context_, function_, part);
  const auto observer = context_.cost_model.sample_observer(part, function_.compiled());
  Observation seen{run(part, std::array<engine::LaunchObserver*, 1>{observer.get()})};
  seen.counters = observer->finish(seen.outcome);
  return seen;
}

void DryRuns::take_faults(const engine::Launch& part, Observation& seen, Sample& sample) const {
  sample.spent += work_of(*part.kernel, seen.counters);
  // The blocks may be stuck, or astray, only for want of the others.
  if (part.loop_turns != 0 || seen.outcome.end == End::deadlock) return;
  sample.checked_instructions += analysis::instructions_of(*part.kernel, seen.counters.basic_blocks);
  for (profile::Fault& fault : seen.faults)
    (is_found_by_checks(fault) ? sample.check_faults : sample.execution_faults).push_back(std::move(fault));
}

DryRuns::Sample DryRuns::sample(const LaunchSize& size, double work) {
  const std::uint64_t blocks = launch_.grid.count();
  const auto resident =
      static_cast<double>(std::min<std::uint64_t>(launch_.blocks_per_sm, divide_up(blocks, launch_.sms)));
  double affordable = work / (size.work / blocks_);
  std::uint32_t turns = 0;
  if (affordable < std::min(blocks_, 2 * resident) && can_shorten_loops(history_, launch_)) {
    // Loops mostly nest no more than two deep.
    const double shortest = work / std::max(size.short_block_work, 1.0);
    const double factor = std::clamp(std::floor(std::sqrt(shortest / std::min(blocks_, 2 * kFewestWindows * resident))),
                                     1.0, kLongestTurnsFactor);
    turns = engine::kFewestLoopTurns * static_cast<std::uint32_t>(factor);
    affordable = shortest / (factor * factor);
  }
  engine::Launch some = part(choose_windows(blocks, launch_.sms, launch_.blocks_per_sm, affordable), 2 * work, turns);
  Sample sample{.census = census(size, context_.options.quick ? work : work / 2)};
  Observation seen = observe_part(some);
  if (may_lack_other_blocks(some, seen.outcome)) seen = observe_part(some = first_wave(some));
  take_faults(some, seen, sample);
  sample.counters = std::move(seen.counters);
  if (some.loop_turns == 0 || !context_.options.checks) return sample;

  // The checks need every turn, so they see how two neighbouring blocks begin.
  engine::Launch start = part(choose_windows(blocks, launch_.sms, 1, 2), work / 2, 0);
  seen = observe_part(start);
  take_faults(start, seen, sample);
  return sample;
}

void DryRuns::extend(Sample& sample, std::vector<std::uint64_t> blocks, double work) {
  const auto count = static_cast<std::uint32_t>(blocks.size());
  engine::Launch some = part({std::move(blocks), std::min(count, launch_.sms)}, work, 0);
  Observation seen = observe_part(some);
  analysis::Counters& counters = sample.counters;
  const auto is_new = [&](std::uint32_t block) { return counters.basic_blocks[block].executions == 0; };
  std::ranges::copy_if(seen.counters.accesses, std::back_inserter(counters.accesses),
                       [&](const auto& access) { return is_new(launch_.kernel->sites[access.site].basic_block); });
  std::ranges::stable_sort(counters.accesses, {}, &analysis::AccessCounters::site);
  for (std::uint32_t block = 0; block < counters.basic_blocks.size(); ++block) {
    if (is_new(block)) counters.basic_blocks[block] = seen.counters.basic_blocks[block];
  }
  take_faults(some, seen, sample);
}

}  // namespace stridescope::runtime
