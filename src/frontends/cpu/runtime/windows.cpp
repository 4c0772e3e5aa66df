#include "frontends/cpu/runtime/windows.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "frontends/cpu/runtime/blocks.hpp"
#include "frontends/cpu/runtime/model_link.hpp"
#include "frontends/cpu/runtime/ordering.hpp"

namespace stridescope::cpu {
namespace {

constinit Meter unattached{Meter::kAlwaysAsk, {}};

}  // namespace
}  // namespace stridescope::cpu

extern "C" {
[[gnu::visibility("default")]] STRIDESCOPE_THREAD_LOCAL stridescope::cpu::Meter* __stridescope_meter =
    &stridescope::cpu::unattached;
}

namespace stridescope::cpu {
namespace {

// The accesses that a process records before it turns to windows, and a thread's share of them.
constexpr std::int64_t kExactWork = 12 << 20, kExactWorkOfThread = kExactWork / 6, kExactSlice = 1 << 12;
// The work between two visits of a check point that nothing is recorded of.
constexpr std::int64_t kIdleGrant = 1 << 22;
constexpr std::uint32_t kMostUnreportedBranches = 1 << 12;

std::atomic<std::int64_t> exact_work_done, allowance_of_new_thread = kExactWork;
std::atomic<bool> marks_regions;
std::atomic<int> open_regions, inherited_regions;

// For threads without a model. They are many so that threads seldom write the same one.
Meter idle_meters[32];
std::atomic<std::uint32_t> idle_threads;

bool is_outside_regions() {
  return marks_regions.load(std::memory_order_relaxed) && open_regions.load(std::memory_order_relaxed) == 0;
}

void report(SlotState::Branch& branch) {
  if (branch.executions != 0)
    append({control(Op::branches, std::uint64_t{branch.missed} << kMissedShift | branch.executions, branch.site)});
  branch = {};
}

void catch_up_on_gap() {
  report_latest_block();
  thread.state->reported_blocks = {};
  catch_up_on_locks();
  append({control(Op::call_library, 0, __stridescope_library_caller), control(Op::call, 0, __stridescope_caller)});
}

struct TraceSink {
  std::uint32_t counter = 0;
  std::int64_t whole_work = 0;

  void at(std::int64_t offset) {
    if (whole_work != 0) append({control(Op::divide, std::exchange(whole_work, 0), counter)});
    append({control(Op::at, offset)});
  }
  static void work(std::uint32_t counter, std::int64_t work) { append({control(Op::work, work, counter)}); }
  static void phase(Phase phase, std::uint64_t weight) {
    report_branches();
    if (phase == Phase::approach || phase == Phase::warming) catch_up_on_gap();
    append({control(Op::phase, weight, static_cast<std::uint32_t>(phase))});
  }
  static std::int64_t exact_slice() {
    if (wants_exact_run()) return INT64_MAX;
    // Very many threads would make the exact part long, even with a small share each.
    const std::int64_t slice = exact_work_done < 4 * kExactWork ? std::min(thread.exact_allowance, kExactSlice) : 0;
    thread.exact_allowance -= slice;
    exact_work_done += slice;
    return slice;
  }
};

bool is_exact() { return thread.state && thread.state->schedule.phase() == Phase::exact && !wants_exact_run(); }

void set_exact_allowance(std::int64_t allowance) {
  if (!is_exact()) return;
  exact_work_done -= thread.state->schedule.end_slice();
  thread.exact_allowance = std::max<std::int64_t>(allowance, 0);
}

// Moves the charge to the meter that it belongs on.
void switch_meter(Meter& meter, std::uint32_t counter, std::int64_t work) {
  if (__stridescope_meter == &meter) return;
  __stridescope_meter->counters[counter] += work;
  meter.counters[counter] -= work;
  __stridescope_meter = &meter;
}

bool run_idly(Meter& meter, std::uint32_t counter, std::int64_t work) {
  switch_meter(meter, counter, work);
  meter.threshold = 0;
  meter.counters[counter] = kIdleGrant;
  return thread.recording = false;
}

[[gnu::noinline]] bool decide(std::uint32_t counter, std::int64_t work, bool divisible) {
  if (!is_loaded() || thread.refilling) return false;
  if (!attach()) {
    const bool is_idle = __stridescope_meter >= std::begin(idle_meters) && __stridescope_meter < std::end(idle_meters);
    return run_idly(is_idle ? *__stridescope_meter : idle_meters[idle_threads++ % std::size(idle_meters)], counter,
                    work);
  }
  if (is_outside_regions()) return run_idly(thread.state->outside_regions, counter, work);
  WindowSchedule& schedule = thread.state->schedule;
  if (__stridescope_meter != &schedule.meter) catch_up_on_gap();
  switch_meter(schedule.meter, counter, work);
  TraceSink sink{counter, work};
  const bool records = schedule.advance(counter, work, divisible, sink);
  schedule.meter.threshold = schedule.threshold();
  thread.recording = schedule.phase() != Phase::gap;
  return records;
}

void record_region(Op op) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  append({control(op, now.tv_sec * 1'000'000 + now.tv_nsec / 1000)});
}

void change_regions(Op op, int step) {
  if (!attach()) return;
  record_region(op);
  for (int open = open_regions; !open_regions.compare_exchange_weak(open, std::max(0, open + step));) {
  }
  Header& header = *running_session();
  for (std::uint32_t slot = 0; slot < header.slots_used; ++slot) {
    SlotState& state = state_of_slot(header, slot);
    (step > 0 ? state.outside_regions : state.schedule.meter).threshold = Meter::kAlwaysAsk;
  }
}

}  // namespace

void begin_windows(SlotState& state) {
  thread.state = &state;
  thread.exact_allowance = allowance_of_new_thread;
  TraceSink sink;
  state.schedule.start(sink);
  for (int regions = inherited_regions.exchange(0); regions > 0; --regions) record_region(Op::region_begin);
}

void end_windows() {
  report_latest_block();
  report_branches();
  set_exact_allowance(0);
  TraceSink sink;
  thread.state->schedule.report_work(sink);
}

void forget_windows() {
  __stridescope_meter = &unattached;
  thread.state = nullptr;
  thread.recording = false;
}

void share_exact_part() {
  attach();
  set_exact_allowance(0);
  const std::int64_t share = is_exact() && exact_work_done < kExactWork ? kExactWorkOfThread : 0;
  allowance_of_new_thread = share;
  set_exact_allowance(share);
}

void take_share_of_exact_part() { set_exact_allowance(allowance_of_new_thread); }
void take_back_exact_part() { set_exact_allowance(kExactWork - exact_work_done); }

void restart_windows() {
  inherited_regions = open_regions.load();
  exact_work_done = 0;
  allowance_of_new_thread = kExactWork;
}

void expect_regions() { marks_regions = true; }

void report_branches() {
  for (SlotState::Branch& branch : thread.state->branches) report(branch);
}

// True if the code that follows the check point is to record.
STRIDESCOPE_EXPORT bool __stridescope_check(std::uint32_t counter, std::int64_t work) {
  const bool divisible = (counter & kDivisible) != 0;
  counter %= kCounters;
  if (thread.recording && !is_outside_regions() && thread.state->schedule.continues(counter, work, divisible))
    return true;
  // A signal handler that interrupts a decision runs plainly.
  if (std::exchange(thread.scheduling, true)) return false;
  const bool records = decide(counter, work, divisible);
  thread.scheduling = false;
  return records;
}

STRIDESCOPE_EXPORT void __stridescope_branch(std::uint32_t site, std::uint32_t taken) {
  if (!thread.recording) return;
  SlotState& state = *thread.state;
  SlotState::Branch& branch = state.branches[site % state.branches.size()];
  if (branch.site != site || branch.executions == kMostUnreportedBranches) {
    report(branch);
    branch.site = site;
  }
  ++branch.executions;
  branch.missed += state.predictor.predicts(site, taken != 0) ? 0 : 1;
}

STRIDESCOPE_EXPORT void stridescope_begin() { change_regions(Op::region_begin, 1); }
STRIDESCOPE_EXPORT void stridescope_end() { change_regions(Op::region_end, -1); }

}  // namespace stridescope::cpu
