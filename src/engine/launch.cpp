// Runs a launch in rounds, in the one order that events.hpp describes.
#include "engine/launch.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "engine/clock_delays.hpp"
#include "engine/independent_blocks.hpp"
#include "engine/interpret/floating_point_mode.hpp"
#include "engine/interpret/progress.hpp"
#include "engine/interpret/sm_runner.hpp"
#include "engine/native/tier.hpp"

namespace stridescope::engine {
namespace {

// Below this many warp instructions in a round, waking other threads costs more than it saves.
constexpr std::uint64_t kLeastParallelWork = 2000;
// From one core's cache to another's, for the second phase. In compiled instructions.
constexpr std::uint64_t kCostOfMovingAWarp = 40;
constexpr std::uint64_t kRoundsBeforeParking = 256;

LaunchState prepare(const Launch& launch, std::span<LaunchObserver* const> observers) {
  const Kernel& kernel = *launch.kernel;
  LaunchState run{launch, kernel, *kernel.code, kernel.code->constants};
  run.arguments.size = launch.arguments.size();
  run.arguments.data = const_cast<std::byte*>(launch.arguments.data());
  run.arguments.defined.reset(run.arguments.size);
  run.arguments.defined.define(0, run.arguments.size);
  Dim3 at{0, 0, 0};
  for (std::uint64_t thread = 0; thread < round_up(launch.block.count(), kernel.warp_width); ++thread) {
    run.thread_coordinates[0].push_back(at.x);
    run.thread_coordinates[1].push_back(at.y);
    run.thread_coordinates[2].push_back(at.z);
    if (++at.x == launch.block.x) at = at.y + 1 == launch.block.y ? Dim3{0, 0, at.z + 1} : Dim3{0, at.y + 1, at.z};
  }
  run.shared_bytes = launch.dynamic_shared_bytes == 0 ? kernel.static_shared_bytes
                                                      : kernel.dynamic_shared_offset + launch.dynamic_shared_bytes;
  if (run.code.uses_reserved_shared) run.shared_bytes = round_up(run.shared_bytes, 128) + kReservedSharedBytes;
  if (!launch.keeps_writes) run.undo = std::make_unique<UndoLog>();
  run.check_definedness = launch.check_definedness;
  if (kernel.uses.clock) find_clock_delays(kernel, launch.latencies, run.site_delays, run.block_delays);
  run.wants_stored_values = std::ranges::any_of(observers, &LaunchObserver::wants_stored_values);
  return run;
}

// The SMs that run a cluster share one SmState, so that no other host thread touches their shared memory.
std::uint64_t groups_of_sms(const Launch& launch) {
  const std::uint64_t filled = divide_up(launch.resident_clusters, std::max(launch.blocks_per_sm, 1U));
  return std::max<std::uint64_t>(std::min<std::uint64_t>(launch.sms / launch.cluster_size(), filled), 1);
}

class Scheduler {
 public:
  Scheduler(const Launch& launch, std::span<LaunchObserver* const> observers)
      : launch_(launch),
        observers_(observers),
        run_(prepare(launch, observers)),
        cluster_size_(launch.cluster_size()),
        blocks_(launch.blocks_to_run()),
        sms_(std::min(groups_of_sms(launch), blocks_ / cluster_size_)),
        executors_(std::max(launch.threads, 1U)) {
    for (std::uint32_t index = 0; index < sms_.size(); ++index) {
      sms_[index].index = index * cluster_size_;
      sms_[index].slots.resize(
          cluster_size_ *
          std::min<std::uint64_t>(std::max(launch.blocks_per_sm, 1U), divide_up(blocks_ / cluster_size_, sms_.size())));
    }
  }

  Outcome run() {
    // Observers of such a launch can rely only on the starts and ends of blocks.
    if (launch_.expected_instructions != 0 && launch_.keeps_writes && !launch_.check_definedness) leave_unobserved();
    DeadlockDetector detector(run_, [&](ThreadBlock& block) {
      if (tier_) tier_->unpack(block);
    });
    for (; finished_ < blocks_ && outcome_.end == Outcome::End::finished; ++run_.round) {
      if (tier_) tier_->advance(instructions_);
      dispatch();
      parallel_phase();
      ordered_phase();
      for (LaunchObserver* observer : observers_) observer->round_ended();
      behind_ = observers_;
      const bool progressed = collect();
      has_news_ |= progressed;
      if (detector.deadlocked(active_, progressed) && !draining_ && !park_stalled(detector)) {
        outcome_.end = Outcome::End::deadlock;
        outcome_.faults = detector.waiting_threads(active_);
      }
      if (outcome_.end == Outcome::End::finished && finished_ < blocks_ && launch_.instruction_limit != 0 &&
          instructions_ > launch_.instruction_limit) {
        outcome_.end = Outcome::End::sample_limit;
      }
      if (launch_.parks_when_busy && is_polling_at_length() && !park(Pause::busy)) outcome_.end = Outcome::End::stopped;
      if (launch_.progress) follow(launch_.progress({finished_, instructions_}));
    }
    for (LaunchObserver* observer : behind_) observer->catch_up();
    return finish();
  }

 private:
  void leave_unobserved() {
    executor(0);
    tier_.emplace(run_);
    if (sms_.empty() || !IndependentBlocks::suits(launch_)) return;
    for (SmState& sm : sms_) sm.slots.resize(1);
    independent_.emplace(run_, sms_);
  }

  Executor& executor(unsigned thread) {
    if (!executors_[thread]) {
      std::vector<Observer*> observers;
      for (LaunchObserver* observer : observers_) observers.push_back(&observer->observer(thread));
      executors_[thread] = std::make_unique<Executor>(run_, std::move(observers));
      if (thread == 0) run_prologue(*executors_[0]);
    }
    if (tier_) tier_->equip(*executors_[thread]);
    return *executors_[thread];
  }

  bool park(Pause pause) {
    const bool goes_on = launch_.park(pause);
    forget_cached_bounds();  // Others may have freed memory.
    return goes_on;
  }

  bool park_stalled(DeadlockDetector& detector) {
    if (!launch_.park || !launch_.keeps_writes) return false;
    if (!park(std::exchange(has_news_, false) ? Pause::stalled : Pause::still_stalled)) return false;
    detector.deadlocked(active_, true);
    return true;
  }

  // Whether it has worked for a while without finishing a block. Its loop may be waiting to be told to stop.
  bool is_polling_at_length() {
    rounds_without_end_ = slots_freed_ ? 0 : rounds_without_end_ + 1;
    if (rounds_without_end_ < kRoundsBeforeParking || !launch_.keeps_writes) return false;
    rounds_without_end_ = 0;
    return outcome_.end == Outcome::End::finished && has_news_;
  }

  void follow(LaunchControl control) {
    draining_ = control != LaunchControl::proceed;
    if (!draining_ || finished_ == blocks_ || outcome_.end != Outcome::End::finished) return;
    if (finished_ == dispatched_) {
      outcome_.end = Outcome::End::drained;
    } else if (control == LaunchControl::stop) {
      outcome_.end = Outcome::End::stopped;
    }
  }

  std::uint64_t block_to_deal(std::uint64_t turn) const {
    if (launch_.blocks) return (*launch_.blocks)[turn];
    if (cluster_size_ == 1) return turn;
    return launch_.block_in_cluster(turn / cluster_size_, static_cast<std::uint32_t>(turn % cluster_size_));
  }

  // Deals blocks or clusters out one at a time to the SMs that have room, as the card's block scheduler does.
  void dispatch() {
    if (independent_) return deal_runs(*independent_);
    if (run_.round != 0 && !slots_freed_) return;
    const std::uint64_t first_turn = std::min<std::uint64_t>(run_.kernel.sites.size(), kQuantum);
    const std::uint64_t fresh_work =
        divide_up(launch_.block.count(), run_.kernel.warp_width) * (first_turn - std::min(first_turn, cost_of_moving_));
    for (bool placed = !draining_; placed && dispatched_ < blocks_;) {
      placed = false;
      for (SmState& sm : sms_) {
        if (sm.resident == sm.slots.size() || dispatched_ == blocks_) continue;
        const auto slot = std::ranges::find_if(sm.slots, [](const SmState::Slot& some) { return !some.block_index; });
        for (std::uint32_t rank = 0; rank < cluster_size_; ++rank)
          slot[rank].block_index = block_to_deal(dispatched_++);
        sm.resident += cluster_size_;
        expected_work_ += fresh_work;
        placed = true;
      }
    }
    active_.clear();
    for (SmState& sm : sms_) {
      if (sm.resident != 0) active_.push_back(&sm);
    }
  }

  void deal_runs(IndependentBlocks& independent) {
    const std::uint64_t before = dispatched_;
    if (!draining_) dispatched_ = independent.deal(dispatched_, {finished_, instructions_});
    expected_work_ +=
        (dispatched_ - before) * divide_up(launch_.block.count(), run_.kernel.warp_width) * run_.kernel.sites.size();
    active_.clear();
    for (SmState& sm : sms_) {
      if (sm.resident != 0 || sm.next_block != sm.end_block) active_.push_back(&sm);
    }
  }

  void parallel_phase() {
    const auto threads =
        static_cast<unsigned>(expected_work_ < kLeastParallelWork ? 1 : std::min(executors_.size(), active_.size()));
    for (unsigned thread = 0; thread < threads; ++thread) executor(thread);
    std::atomic<std::size_t> next = 0;
    const auto work = [&](unsigned thread) {
      for (std::size_t task = next++; task < behind_.size() + active_.size(); task = next++) {
        if (task < behind_.size()) {
          behind_[task]->catch_up();
          continue;
        }
        auto& block = *active_[task - behind_.size()];
        independent_ ? independent_->run_turn(*executors_[thread], thread, block)
                     : run_quantum(*executors_[thread], block);
      }
    };
    if (threads == 1) return work(0);
    tbb::parallel_for(
        0U, threads,
        [&](unsigned thread) {
          const DefaultFloatingPoint arithmetic;
          work(thread);
        },
        tbb::simple_partitioner());
    share_idle_blocks(threads);
  }

  // Blocks start on one thread and may finish on another, which would hoard their memory.
  void share_idle_blocks(unsigned threads) {
    for (unsigned thread = 0; thread < threads; ++thread) {
      auto& from = executors_[thread]->idle_blocks;
      auto& to = executors_[(thread + 1) % threads]->idle_blocks;
      for (; from.size() > to.size() + 8; from.pop_back()) to.push_back(std::move(from.back()));
    }
  }

  void ordered_phase() {
    expected_work_ = 0;
    std::uint64_t parked = 0;
    for (SmState* sm : active_) {
      expected_work_ += sm->instructions;
      parked += sm->parked.size();
      if (!sm->parked.empty()) resume_parked(executor(0), *sm);
    }
    cost_of_moving_ = run_.program != nullptr && parked != 0 ? kCostOfMovingAWarp : 0;
    expected_work_ -= std::min(expected_work_, parked * cost_of_moving_);
    if (independent_ && independent_->apply_reductions()) active_.front()->progressed = true;
    if (std::exchange(run_.freed_memory, false)) forget_cached_bounds();
  }

  void forget_cached_bounds() {
    if (tier_) tier_->forget_freed_memory();
    for (const auto& x : executors_) {
      if (!x) continue;
      x->cached_bounds.assign(x->cached_bounds.size(), {});
      x->checked_loads.assign(x->checked_loads.size(), {});
    }
  }

  // Gathers what the SMs did in this round, and returns whether any of it was progress.
  bool collect() {
    bool progressed = false;
    slots_freed_ = false;
    for (SmState* sm : active_) {
      progressed |= std::exchange(sm->progressed, false);
      slots_freed_ |= sm->finished_blocks != 0;
      finished_ += std::exchange(sm->finished_blocks, 0);
      instructions_ += std::exchange(sm->instructions, 0);
      if (outcome_.end == Outcome::End::finished) {
        outcome_.end = sm->end;
        outcome_.end_site = sm->end_site;
      }
      outcome_.longest_sleep = std::max(outcome_.longest_sleep, sm->longest_sleep);
      if (!sm->printed.empty()) outcome_.printed += std::exchange(sm->printed, {});
      if (!sm->errors.empty()) outcome_.errors += std::exchange(sm->errors, {});
    }
    return progressed;
  }

  void merge_faults() {
    std::map<FaultKey, Fault> merged;
    for (const SmState& sm : sms_) {
      for (const auto& [key, fault] : sm.faults) {
        const auto [known, added] = merged.try_emplace(key, fault);
        if (added) continue;
        const std::uint64_t count = known->second.count + fault.count;
        if (fault.thread < known->second.thread) known->second = fault;
        known->second.count = count;
      }
    }
    for (const auto& [key, fault] : merged) outcome_.faults.push_back(fault);
  }

  Outcome finish() {
    outcome_.counts.resize(run_.code.blocks.size());
    TouchedAllocations touched;
    for (const auto& x : executors_) {
      if (!x) continue;
      for (std::size_t i = 0; i < x->counts.size(); ++i) {
        outcome_.counts[i].executions += x->counts[i].executions;
        outcome_.counts[i].lanes += x->counts[i].lanes;
        outcome_.counts[i].divergent += x->counts[i].divergent;
      }
      touched.add(x->touched);
    }
    outcome_.touched = touched.list();
    if (independent_) independent_->name_witnesses(outcome_.counts);
    if (tier_) tier_->finish(instructions_, outcome_);
    merge_faults();
    if (run_.undo) run_.undo->restore(*launch_.memory);
    return std::move(outcome_);
  }

  const Launch& launch_;
  std::span<LaunchObserver* const> observers_;
  std::span<LaunchObserver* const> behind_;  // Those that have yet to catch up with the last round.
  LaunchState run_;
  std::uint32_t cluster_size_;
  std::uint64_t blocks_;
  std::vector<SmState> sms_;
  std::vector<SmState*> active_;
  std::vector<std::unique_ptr<Executor>> executors_;
  std::optional<native::Tier> tier_;
  std::optional<IndependentBlocks> independent_;
  std::uint64_t dispatched_ = 0, finished_ = 0, instructions_ = 0, expected_work_ = 0;
  std::uint64_t rounds_without_end_ = 0, cost_of_moving_ = 0;
  bool has_news_ = true;  // Since it last stalled.
  bool slots_freed_ = false, draining_ = false;
  Outcome outcome_;
};

}  // namespace

std::uint64_t Launch::cluster_of(std::uint64_t block_index) const {
  const Dim3 size = cluster.value_or(Dim3()), at = grid.position(block_index);
  return (std::uint64_t{at.z / size.z} * (grid.y / size.y) + at.y / size.y) * (grid.x / size.x) + at.x / size.x;
}

std::uint64_t Launch::block_in_cluster(std::uint64_t index, std::uint32_t rank) const {
  const Dim3 size = cluster.value_or(Dim3()), within = size.position(rank);
  const Dim3 at = Dim3{grid.x / size.x, grid.y / size.y, grid.z / size.z}.position(index);
  return (std::uint64_t{at.z * size.z + within.z} * grid.y + (at.y * size.y + within.y)) * grid.x +
         (at.x * size.x + within.x);
}

Outcome run(const Launch& launch, std::span<LaunchObserver* const> observers) {
  const DefaultFloatingPoint arithmetic;
  if (launch.keeps_writes) launch.memory->forget_old_frees();
  Outcome outcome = Scheduler(launch, observers).run();
  add_named_allocations(launch, outcome);
  for (const Touch& touch : outcome.touched) {
    if (launch.keeps_writes && touch.written && !touch.allocation->freed()) DeviceMemory::changed(*touch.allocation);
  }
  return outcome;
}

}  // namespace stridescope::engine
