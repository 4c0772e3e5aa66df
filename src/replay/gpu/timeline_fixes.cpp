#include "replay/gpu/timeline_fixes.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

namespace stridescope::replay {
namespace {

using analysis::TimelineStep;
using analysis::WorkKind;
using profile::Remedy;
using Steps = std::vector<TimelineStep>;

constexpr std::size_t kMostFixes = 12, kShortestRun = 8;
// Launches and copies are small while their fixed costs are this share of their time or more.
constexpr double kSmallShare = 0.25;

bool crosses_the_bus(const TimelineStep& step) {
  return step.kind == WorkKind::upload || step.kind == WorkKind::download;
}

class Stretch {
 public:
  Stretch(const device::Gpu& gpu, const analysis::TimelineSchedule& before, std::span<const TimelineStep> steps,
          std::uint64_t first)
      : gpu_(gpu), before_(before), steps_(steps.begin(), steps.end()), first_(first) {
    split_short_runs();
  }

  std::vector<TimelineFix> fixes() const {
    std::vector<TimelineFix> fixes = candidates();
    std::ranges::stable_sort(fixes, std::greater(), [](const TimelineFix& fix) { return fix.saving.cost_ns; });
    fixes.resize(std::min(fixes.size(), kMostFixes));
    if (fixes.empty()) return fixes;
    Steps steps = steps_;
    const double unchanged_ns = length_of(steps);
    for (TimelineFix& fix : fixes) {
      steps = steps_;
      apply(fix, steps);
      fix.saving.saved_ns = unchanged_ns - length_of(steps);
    }
    return fixes;
  }

 private:
  double fixed_launch_ns() const { return gpu_.host.launch_call_ns + gpu_.host.kernel_ns; }
  double bus_ns(const TimelineStep& step) const { return step.bytes / gpu_.dispatch.host_gb_per_s; }

  // A few buffers that take turns look like parts of one.
  void split_short_runs() {
    std::map<std::uint32_t, std::vector<TimelineStep*>> runs;
    const auto end_run = [](std::vector<TimelineStep*>& run) {
      for (TimelineStep* step : run) step->joins_previous &= run.size() >= kShortestRun;
      run.clear();
    };
    for (TimelineStep& step : steps_) {
      if (!step.joins_previous) end_run(runs[step.activity]);
      runs[step.activity].push_back(&step);
    }
    for (auto& [activity, run] : runs) end_run(run);
  }

  // What could be done about each step, with a first estimate of its cost.
  void propose(const TimelineStep& step, const std::function<void(Remedy, double)>& offer) const {
    const device::HostCosts& host = gpu_.host;
    if (step.kind == WorkKind::kernel) {
      const double busy_ns = step.duration_ns * (step.joins_previous ? step.share : 1);
      if (!step.is_in_graph && fixed_launch_ns() >= kSmallShare * (fixed_launch_ns() + busy_ns)) {
        offer(step.joins_previous ? Remedy::one_launch : Remedy::graph, fixed_launch_ns() + step.duration_ns);
      }
      if (step.device_ns < step.duration_ns) offer(Remedy::copy_to_device, step.duration_ns);
      if (step.faulted_bytes > 0 && !step.repeats) {
        offer(Remedy::prefetch, host.fault_ns + step.faulted_bytes / host.device_fault_gb_per_s);
      }
    } else if (step.kind == WorkKind::host_access) {
      offer(Remedy::keep_on_device, 2 * host.fault_ns + step.faulted_bytes / host.host_fault_gb_per_s +
                                        step.faulted_bytes / host.device_fault_gb_per_s);
    } else if (crosses_the_bus(step)) {
      const double fixed_ns = host.copy_call_ns + host.copy_ns;
      const double moving_ns = step.is_pageable ? step.bytes / host.pageable_gb_per_s : bus_ns(step);
      const bool is_small = fixed_ns >= kSmallShare * (fixed_ns + bus_ns(step));
      if (step.is_unchanged) return offer(Remedy::skip_unchanged, fixed_ns + moving_ns);
      if (step.is_unread) offer(Remedy::skip_unread, fixed_ns + moving_ns);
      if (is_small && step.joins_previous) offer(Remedy::one_copy, fixed_ns + moving_ns);
      if (step.is_pageable && moving_ns > fixed_ns) offer(Remedy::pin, fixed_ns + moving_ns);
    } else if (step.kind == WorkKind::allocation && step.repeats) {
      offer(Remedy::allocate_once, 2 * step.duration_ns);
    }
  }

  std::vector<TimelineFix> candidates() const {
    std::map<std::pair<std::uint32_t, Remedy>, profile::Saving> savings;
    const TimelineStep* step = nullptr;
    const std::function<void(Remedy, double)> offer = [&](Remedy remedy, double cost_ns) {
      profile::Saving& saving = savings[{step->activity, remedy}];
      saving.remedy = remedy;
      saving.kind = step->kind;
      saving.count += 1;
      saving.bytes +=
          remedy == Remedy::prefetch || remedy == Remedy::keep_on_device ? step->faulted_bytes : step->bytes;
      saving.repeats += step->repeats ? 1 : 0;
      saving.cost_ns += cost_ns;
    };
    for (const TimelineStep& each : steps_) propose(*(step = &each), offer);
    std::vector<TimelineFix> fixes;
    fixes.reserve(savings.size());
    for (const auto& [cause, saving] : savings) fixes.push_back({cause.first, saving});
    return fixes;
  }

  // With the wait that the same call makes, or that follows it at once.
  static void leave_out(Steps& steps, std::size_t index) {
    steps[index].is_left_out = true;
    if (index + 1 < steps.size() && steps[index + 1].kind == WorkKind::wait) steps[index + 1].is_left_out = true;
  }

  // Each run of steps becomes one, where its first was, or where its last was if it fetches results.
  void merge(std::uint32_t activity, Steps& steps) const {
    std::optional<std::size_t> kept;
    double busy_ns = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].activity != activity) continue;
      const TimelineStep step = steps[i];
      const bool joins = kept && step.joins_previous;
      busy_ns = (joins ? busy_ns : 0) + step.duration_ns * step.share;
      if (!joins) {
        kept = i;
        continue;
      }
      const TimelineStep total = steps[*kept];
      leave_out(steps, step.kind == WorkKind::download ? std::exchange(*kept, i) : i);
      TimelineStep& merged = steps[*kept];
      merged.bytes = total.bytes + step.bytes;
      merged.rows = std::max(total.rows, step.rows);
      merged.faulted_bytes = total.faulted_bytes + step.faulted_bytes;
      merged.duration_ns = std::max({total.duration_ns, step.duration_ns, busy_ns});
      merged.device_ns = merged.duration_ns;
      if (merged.duration_ns > 0) merged.share = busy_ns / merged.duration_ns;
    }
  }

  // The kernels around them go into the graph too, without the waits that show the host nothing.
  static void capture(std::uint32_t activity, Steps& steps) {
    const auto belongs = [](const TimelineStep& step) {
      return step.kind == WorkKind::kernel || step.kind == WorkKind::fill || step.kind == WorkKind::copy ||
             (step.kind == WorkKind::wait && step.is_unread);
    };
    for (auto begin = steps.begin(); (begin = std::find_if(begin, steps.end(), belongs)) != steps.end();) {
      std::span run(begin, std::find_if_not(begin, steps.end(), belongs));
      begin += std::ssize(run);
      if (std::ranges::count(run, activity, &TimelineStep::activity) == 0) continue;
      while (run.front().kind == WorkKind::wait) run = run.subspan(1);
      while (run.back().kind == WorkKind::wait) run = run.first(run.size() - 1);
      for (TimelineStep& step : run.subspan(1))
        (step.kind == WorkKind::wait ? step.is_left_out : step.is_in_graph) = true;
    }
  }

  // The host's pass becomes a kernel, so the pages stay where they are.
  void keep_on_device(std::uint32_t activity, Steps& steps) const {
    double kept_bytes = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      TimelineStep& step = steps[i];
      if (step.kind == WorkKind::kernel && step.repeats) {
        const double bytes = std::min(kept_bytes, step.faulted_bytes);
        step.faulted_bytes -= bytes;
        kept_bytes -= bytes;
      }
      if (step.activity != activity || step.kind != WorkKind::host_access) continue;
      kept_bytes += step.faulted_bytes;
      const double length_ns =
          step.faulted_bytes / gpu_.dram.read_gb_per_s + step.faulted_bytes / gpu_.dram.write_gb_per_s;
      step = {.kind = WorkKind::kernel, .duration_ns = length_ns};
      if (i == 0 || steps[i - 1].kind != WorkKind::wait) continue;
      steps[i - 1].is_left_out = true;
      step.after = steps[i - 1].after;
    }
  }

  void change(Remedy remedy, Steps& steps, std::size_t index) const {
    TimelineStep& step = steps[index];
    const double bus = gpu_.dispatch.host_gb_per_s;
    if (remedy == Remedy::pin) step.is_pageable = false;
    if (remedy == Remedy::skip_unchanged && step.is_unchanged) leave_out(steps, index);
    if (remedy == Remedy::skip_unread && step.is_unread && !step.is_unchanged) leave_out(steps, index);
    if (remedy == Remedy::allocate_once && step.repeats) step.is_left_out = true;
    if (remedy == Remedy::prefetch && !step.repeats && step.faulted_bytes > 0) {
      step.duration_ns += gpu_.host.prefetch_ns + std::exchange(step.faulted_bytes, 0) / bus;
    }
    if (remedy == Remedy::copy_to_device && step.device_ns < step.duration_ns) {
      const double copies_ns = step.stale_bytes > 0 ? gpu_.host.copy_ns + gpu_.host.engine_switch_ns : 0;
      step.duration_ns = step.device_ns + copies_ns + step.stale_bytes / bus;
    }
  }

  void apply(const TimelineFix& fix, Steps& steps) const {
    const Remedy remedy = fix.saving.remedy;
    if (remedy == Remedy::one_launch || remedy == Remedy::one_copy) return merge(fix.activity, steps);
    if (remedy == Remedy::graph) return capture(fix.activity, steps);
    if (remedy == Remedy::keep_on_device) return keep_on_device(fix.activity, steps);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].activity == fix.activity) change(remedy, steps, i);
      if (remedy != Remedy::allocate_once || steps[i].allocated_by != fix.activity) continue;
      // A release first waits for the device.
      steps[i].is_left_out = true;
      if (i > 0 && steps[i - 1].kind == WorkKind::wait && steps[i - 1].repeats) steps[i - 1].is_left_out = true;
    }
  }

  // Until the device's last work has ended. It changes the ends that the steps wait for.
  double length_of(Steps& steps) const {
    analysis::TimelineSchedule schedule = before_;
    std::vector<analysis::StepEnd> ends;
    ends.reserve(steps.size());
    for (TimelineStep& step : steps) {
      for (analysis::StepEnd& earlier : step.after) {
        if (earlier.step >= first_) earlier = ends[earlier.step - first_];
      }
      const analysis::Placement placed = schedule.add(step);
      ends.push_back({first_ + ends.size(), placed.end_ns, placed.on_copy_engine});
    }
    return schedule.shares().total_ns();
  }

  const device::Gpu& gpu_;
  const analysis::TimelineSchedule& before_;
  Steps steps_;
  std::uint64_t first_;
};

}  // namespace

std::vector<TimelineFix> timeline_fixes(const device::Gpu& gpu, const analysis::TimelineSchedule& before,
                                        std::span<const analysis::TimelineStep> steps, std::uint64_t first) {
  return Stretch(gpu, before, steps, first).fixes();
}

}  // namespace stridescope::replay
