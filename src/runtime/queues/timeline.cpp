#include "runtime/queues/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "replay/gpu/timeline_fixes.hpp"
#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

using namespace std::chrono_literals;
using analysis::TimelineStep;
using profile::WorkKind;

constexpr std::size_t kStepsPricedTogether = 16384;
constexpr std::uint64_t kSpansInAProfile = 2000, kSpansInATrace = 200000;
// A program that ends without running its exit handlers loses no more than this.
constexpr auto kLongestUnrecorded = 2ms;
constexpr std::uint64_t kStepsRecordedAtOnce = 256;

// Whole nanoseconds add up to the same sum however they are divided into records.
profile::TimeShares rounded(const profile::TimeShares& shares) {
  return {std::round(shares.kernels_ns), std::round(shares.migration_ns), std::round(shares.copies_ns),
          std::round(shares.allocation_ns), std::round(shares.launches_ns)};
}

double end_of(const std::vector<Ticket>& tickets) {
  double end_ns = 0;
  for (const Ticket& ticket : tickets) end_ns = std::max(end_ns, ticket->end_ns);
  return end_ns;
}

}  // namespace

Timeline::Timeline()
    : schedule_(Context::get().gpu()),
      before_steps_(schedule_),
      room_for_spans_(Context::get().options().trace ? kSpansInATrace : kSpansInAProfile) {}

// The host's own time passes beside the device's work, and beyond that it delays all later events alike.
void Timeline::catch_up_with_the_host() {
  reached_ns_ = std::max(reached_ns_, host_ns()) + queues().host_clock.take_pause_ns();
  const double idle_from_ns = std::max(host_ns(), last_end_ns_);
  pause_ns_ += std::max(reached_ns_ - idle_from_ns, 0.0);
  reached_ns_ = std::min(reached_ns_, idle_from_ns);
}

analysis::Placement Timeline::add(TimelineStep step, const std::vector<Ticket>& after, const Activity& activity,
                                  std::uint32_t queue) {
  if (step.kind != WorkKind::host_access) queues().managed.place_host_faults();
  if (steps_.size() == kStepsPricedTogether) price_fixes();
  catch_up_with_the_host();
  step.activity = activity.id;
  step.after.reserve(after.size());
  for (const Ticket& ticket : after) {
    // A kernel's start overlaps the end of the one before it, but not an event that takes the time.
    const bool waits_in_full = step.kind == WorkKind::kernel && !step.is_in_graph && ticket->step >= first_step_ &&
                               ticket->step - first_step_ < steps_.size() &&
                               steps_[ticket->step - first_step_].is_timed;
    const double gap_ns = waits_in_full ? Context::get().gpu().dispatch.queue_gap_ns : 0;
    step.after.push_back({ticket->step, ticket->end_ns + gap_ns, ticket->on_copy_engine});
  }
  if (step.kind == WorkKind::release && !steps_.empty() && steps_.back().kind == WorkKind::wait) {
    steps_.back().repeats = latest_->site == activity.site;
  }
  const analysis::Placement placed = schedule_.add(step);
  last_end_ns_ = std::max(last_end_ns_, placed.end_ns);
  latest_ = &activity;

  const bool on_host = step.kind >= WorkKind::allocation;
  if (placed.migrated_ns > 0) {
    add_span({.kind = WorkKind::migration,
              .track = queue,
              .start_ns = placed.start_ns - placed.migrated_ns,
              .end_ns = placed.start_ns,
              .bytes = step.faulted_bytes},
             &activity);
  }
  if (step.kind != WorkKind::marker && step.kind != WorkKind::user_event) {
    add_span({.kind = step.kind,
              .track = on_host ? 0 : queue,
              .on_host = on_host,
              .start_ns = placed.start_ns,
              .end_ns = on_host ? host_ns() : placed.end_ns,
              .bytes = on_host ? step.bytes + step.faulted_bytes : step.bytes},
             &activity);
  }
  steps_.push_back(std::move(step));
  return placed;
}

void Timeline::add_span(profile::TimelineSpan span, const Activity* activity) {
  if (room_for_spans_ == 0) return void(++unrecorded_.unlisted_spans);
  --room_for_spans_;
  if (activity != nullptr) {
    span.name = span.kind == WorkKind::kernel ? activity->name : std::string(activity->site->function);
    span.where = activity->site->line();
  }
  span.start_ns = std::round(span.start_ns);
  span.end_ns = std::round(span.end_ns);
  unrecorded_.spans.push_back(std::move(span));
}

void Timeline::place(TimelineStep step, const std::vector<Ticket>& after, Completion& completion) {
  const analysis::Placement placed = add(std::move(step), after, *completion.activity, completion.queue);
  completion.step = first_step_ + steps_.size() - 1;
  completion.queued_ns = placed.queued_ns;
  completion.start_ns = placed.start_ns;
  completion.end_ns = placed.end_ns;
  completion.on_copy_engine = placed.on_copy_engine;
  completion.pause_ns = pause_ns_;
  // A marker stands where what it follows ended.
  if (steps_.back().kind == WorkKind::marker && after.size() == 1) completion.on_copy_engine = after[0]->on_copy_engine;
}

void Timeline::place_on_host(TimelineStep step, const Activity& activity) {
  add(std::move(step), {}, activity, kDefaultQueue);
}

void Timeline::place_signal(Completion& signal) { place({.kind = WorkKind::user_event}, {}, signal); }

void Timeline::wait(const std::vector<Ticket>& tickets, const CallSite& site) {
  add({.kind = WorkKind::wait, .is_unread = !queues().watch.has_shared_memory()}, tickets,
      activity_of(site, WorkKind::wait), kDefaultQueue);
  const auto now = std::chrono::steady_clock::now();
  if (first_step_ + steps_.size() <= kStepsRecordedAtOnce || now > recorded_at_ + kLongestUnrecorded) {
    recorded_at_ = now;
    record(false);
  }
}

bool Timeline::host_has_reached(const std::vector<Ticket>& tickets, double allowance_ns) {
  catch_up_with_the_host();
  const double step_ns = std::max(Context::get().gpu().host.wait_call_ns, queues().host_clock.gap_ns());
  // A single query gives the same answer in every run, and only a loop of them counts real time.
  polled_ns_ = polled_ns_ > reached_ns_ ? std::min(polled_ns_ + step_ns, last_end_ns_) : reached_ns_ + 1;
  return std::max(polled_ns_, reached_ns_) + allowance_ns >= end_of(tickets);
}

double Timeline::earliest_start_ns(const std::vector<Ticket>& after) const {
  return std::max(host_ns(), end_of(after)) + pause_ns_;
}

void Timeline::add_range(std::string name, std::uint32_t depth, double start_ns) {
  add_span({.kind = WorkKind::range,
            .name = std::move(name),
            .track = depth,
            .on_host = true,
            .start_ns = start_ns,
            .end_ns = host_ns()},
           nullptr);
}

void Timeline::price_fixes() {
  if (Context::get().options().replay) {
    for (auto& [id, saving] : replay::timeline_fixes(Context::get().gpu(), before_steps_, steps_, first_step_)) {
      const Activity& activity = activity_with(id);
      saving.where = activity.site->line();
      saving.call = activity.site->function;
      saving.kernel = activity.name;
      saving.symbol = activity.symbol;
      saving.array = activity.array;
      if (activity.partner != nullptr) saving.related = {activity.partner->site->line()};
      unrecorded_.savings.push_back(std::move(saving));
    }
  }
  first_step_ += steps_.size();
  steps_.clear();
  before_steps_ = schedule_;
  record(false);
}

void Timeline::record(bool is_the_end) {
  if (is_the_end && !steps_.empty()) return price_fixes();
  const profile::TimeShares shares = rounded(schedule_.shares());
  if (shares.total_ns() == 0) return;
  unrecorded_.shares = shares;
  unrecorded_.shares.add(std::exchange(recorded_, shares), -1);
  Context::get().record({.timeline = std::exchange(unrecorded_, {})});
}

}  // namespace stridescope::runtime
