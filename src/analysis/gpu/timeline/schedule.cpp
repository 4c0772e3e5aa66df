#include "analysis/gpu/timeline/schedule.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

namespace stridescope::analysis {
namespace {

using profile::TimeShares;

constexpr std::size_t kMostQueued = 1024;
// Smaller copies travel in the queue itself, and the driver stages this much pageable memory without waiting.
constexpr double kSmallestEngineCopy = 16 << 10, kLargestStagedCopy = 64 << 10;
constexpr double kNoRoom = 1e-6;

bool crosses_the_bus(const TimelineStep& step) {
  return step.kind == WorkKind::upload || step.kind == WorkKind::download;
}

bool is_host_work(WorkKind kind) { return kind >= WorkKind::allocation; }

}  // namespace

void TimelineSchedule::Account::add(const Load& load, double ns, double TimeShares::* if_idle) {
  double TimeShares::* const part = load.kernel      ? &TimeShares::kernels_ns
                                    : load.migration ? &TimeShares::migration_ns
                                    : load.copy      ? &TimeShares::copies_ns
                                                     : nullptr;
  if (part == nullptr) {
    // Allocating before the first kernel sets the program up, as making its context does.
    if (if_idle == &TimeShares::allocation_ns ? shares.kernels_ns > 0 : has_begun) idle.*if_idle += ns;
    return;
  }
  has_begun = true;
  shares.add(std::exchange(idle, {}));
  shares.*part += ns;
}

TimeShares TimelineSchedule::shares() const {
  Account account = account_;
  for (auto load = loads_.begin(), next = std::next(load); next != loads_.end(); load = next++) {
    account.add(load->second, next->first - load->first, &TimeShares::launches_ns);
  }
  return account.shares;
}

std::map<double, TimelineSchedule::Load>::iterator TimelineSchedule::split(double ns) {
  const auto before = std::prev(loads_.upper_bound(ns));
  return before->first == ns ? before : loads_.emplace_hint(std::next(before), ns, before->second);
}

void TimelineSchedule::advance_host(double to_ns, double TimeShares::* if_idle) {
  if (to_ns <= host_ns_) return;
  host_ns_ = to_ns;
  for (const auto end = split(to_ns); loads_.begin() != end; loads_.erase(loads_.begin())) {
    const auto& [from_ns, load] = *loads_.begin();
    account_.add(load, std::next(loads_.begin())->first - from_ns, if_idle);
  }
}

std::pair<double, double> TimelineSchedule::occupy(double from_ns, double length_ns, const Load& need) {
  if (length_ns <= 0) return {from_ns, from_ns};
  const auto rate_beside = [&](const Load& load) {
    double rate = 1;
    const auto limit = [&](double needed, double free) { rate = needed > 0 ? std::min(rate, free / needed) : rate; };
    limit(need.compute, 1 - load.compute);
    limit(need.upload, 1 - load.upload);
    limit(need.download, 1 - load.download);
    limit(need.upload + need.download, costs_->duplex - load.upload - load.download);
    return rate;
  };
  double start_ns = -1;
  const auto first = split(from_ns);
  auto at = first;
  for (; length_ns > 0; ++at) {
    const double rate = rate_beside(at->second);
    if (rate < kNoRoom) continue;
    if (start_ns < 0) start_ns = at->first;
    const double end_ns = at->first + length_ns / rate;
    const auto next = std::next(at);
    if (next == loads_.end() || end_ns <= next->first) {
      if (split(end_ns) == at) break;  // What is left is lost in rounding.
      length_ns = 0;
    } else {
      length_ns -= (next->first - at->first) * rate;
    }
    Load& load = at->second;
    load = {load.compute + rate * need.compute, load.upload + rate * need.upload, load.download + rate * need.download,
            load.kernel || need.kernel,         load.migration || need.migration, load.copy || need.copy};
  }
  const double end_ns = at->first;
  for (auto load = first; load != at;) {
    load = load != loads_.begin() && load->second == std::prev(load)->second ? loads_.erase(load) : std::next(load);
  }
  end_ns_ = std::max(end_ns_, end_ns);
  return {start_ns, end_ns};
}

double TimelineSchedule::call_ns(const TimelineStep& step) const {
  if (step.is_in_graph) return 0;
  switch (step.kind) {
    case WorkKind::kernel:
    case WorkKind::copy:
    case WorkKind::host_function: return costs_->launch_call_ns;
    case WorkKind::upload:
    case WorkKind::download: return costs_->copy_call_ns;
    case WorkKind::migration: return costs_->prefetch_ns;
    case WorkKind::marker: return step.is_timed ? costs_->small_call_ns : costs_->wait_call_ns;
    default: return costs_->small_call_ns;
  }
}

double TimelineSchedule::transfer_ns(const TimelineStep& step) const {
  const double rate = step.is_pageable ? costs_->pageable_gb_per_s : gpu_->dispatch.host_gb_per_s;
  return costs_->copy_ns + std::max(step.bytes / rate, step.rows * costs_->copy_row_ns);
}

Placement TimelineSchedule::on_host(const TimelineStep& step, double ready_ns) {
  const double start_ns = host_ns_;
  if (step.kind == WorkKind::wait) {
    advance_host(
        std::max(host_ns_ + costs_->wait_call_ns, step.after.empty() ? 0 : ready_ns + costs_->round_trip_ns / 2));
  } else if (step.kind == WorkKind::graph_launch) {
    advance_host(host_ns_ + costs_->graph_call_ns + step.rows * costs_->graph_upload_ns);
  } else if (step.kind == WorkKind::host_access) {
    const double length_ns = costs_->fault_ns + step.faulted_bytes / costs_->host_fault_gb_per_s;
    advance_host(occupy(host_ns_, length_ns, {.migration = true}).second);
  } else {
    advance_host(host_ns_ + step.duration_ns, &TimeShares::allocation_ns);
  }
  // What is ordered by a stream-ordered allocation is ordered by all that came before it in the stream.
  return {start_ns, start_ns, step.kind == WorkKind::wait ? host_ns_ : std::max(host_ns_, ready_ns)};
}

Placement TimelineSchedule::on_device(const TimelineStep& step) {
  advance_host(host_ns_ + call_ns(step));
  Placement placed{.queued_ns = host_ns_};
  placed.on_copy_engine = crosses_the_bus(step) && step.bytes >= kSmallestEngineCopy;
  double ready_ns = host_ns_ + costs_->round_trip_ns / 2;
  for (const StepEnd& earlier : step.after) {
    const bool switches = earlier.on_copy_engine != placed.on_copy_engine && step.kind != WorkKind::marker;
    ready_ns = std::max(ready_ns, earlier.ns + (switches ? costs_->engine_switch_ns : 0));
  }

  const device::Gpu::Dram& dram = gpu_->dram;
  const double fixed_ns = step.is_in_graph ? costs_->graph_node_ns : costs_->kernel_ns;
  // A command's fixed cost delays its queue, and leaves the device to the others.
  const auto compute = [&](double before_ns, double length_ns, double share, bool is_kernel) {
    const Load kind{.kernel = is_kernel, .copy = !is_kernel};
    Load need = kind;
    need.compute = std::clamp(share, 0.0, 1.0);
    const auto [start_ns, end_ns] = occupy(occupy(ready_ns, before_ns, kind).second, length_ns, need);
    return std::pair(start_ns - before_ns, end_ns);
  };
  std::pair span(ready_ns, ready_ns);
  switch (step.kind) {
    case WorkKind::kernel:
      if (step.faulted_bytes > 0) {
        const double length_ns = costs_->fault_ns + step.faulted_bytes / costs_->device_fault_gb_per_s;
        placed.migrated_ns = occupy(ready_ns, length_ns, {.upload = 1, .migration = true}).second - ready_ns;
        ready_ns += placed.migrated_ns;
      }
      span = compute(fixed_ns, step.duration_ns, step.share, true);
      break;
    case WorkKind::copy:
      span = compute(fixed_ns, step.bytes / dram.read_gb_per_s + step.bytes / dram.write_gb_per_s, 1, false);
      break;
    case WorkKind::fill: span = compute(costs_->fill_ns, step.bytes / dram.write_gb_per_s, 1, false); break;
    case WorkKind::upload: span = occupy(ready_ns, transfer_ns(step), {.upload = 1, .copy = true}); break;
    case WorkKind::download: span = occupy(ready_ns, transfer_ns(step), {.download = 1, .copy = true}); break;
    case WorkKind::migration:
      span = step.to_host
                 ? occupy(ready_ns, step.bytes / costs_->host_prefetch_gb_per_s, {.download = 1, .migration = true})
                 : occupy(ready_ns, step.bytes / gpu_->dispatch.host_gb_per_s, {.upload = 1, .migration = true});
      break;
    case WorkKind::host_function: span.second += costs_->host_function_ns; break;
    default: span.second += step.is_timed ? costs_->event_ns : 0;
  }
  std::tie(placed.start_ns, placed.end_ns) = span;
  return placed;
}

Placement TimelineSchedule::add(const TimelineStep& step) {
  double ready_ns = 0;
  for (const StepEnd& earlier : step.after) ready_ns = std::max(ready_ns, earlier.ns);
  if (step.is_left_out) return {host_ns_, ready_ns, ready_ns};
  if (is_host_work(step.kind)) return on_host(step, ready_ns);

  const Placement placed = on_device(step);
  // The host itself moves pageable memory to the driver's buffers.
  if (step.is_pageable && !step.is_in_graph) {
    const bool is_staged = step.kind == WorkKind::upload && step.bytes <= kLargestStagedCopy;
    advance_host(is_staged ? host_ns_ + step.bytes / costs_->pageable_gb_per_s : placed.end_ns - costs_->copy_ns);
  }
  queued_ends_.push_back(placed.end_ns);
  if (queued_ends_.size() > kMostQueued) {
    advance_host(queued_ends_.front());
    queued_ends_.pop_front();
  }
  return placed;
}

}  // namespace stridescope::analysis
