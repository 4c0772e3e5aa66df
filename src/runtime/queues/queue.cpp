#include "runtime/queues/queue.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/deadlock.hpp"
#include "runtime/queues/state.hpp"
#include "runtime/queues/threads.hpp"
#include "runtime/queues/transfers.hpp"
#include "runtime/quick.hpp"

namespace stridescope::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Later commands keep their order behind a host function, unless it takes longer than this.
constexpr auto kPatience = 100ms;
constexpr auto kTick = 2000us, kTurn = 100us;
// While the host makes calls, parked kernels run only at points that repeat from run to run.
constexpr auto kHostSilence = 10ms;
constexpr auto kBlockedBeforeDeadlock = 100ms;
// A host that spins cannot be told from one that works, so a kernel waits this long for it.
constexpr auto kLongestStall = 20s;

thread_local bool in_host_function = false;

class Scheduler {
 public:
  Ticket submit(Command command, std::vector<Ticket> after) {
    std::erase(after, nullptr);
    const Ticket ticket = std::make_shared<Completion>();
    ticket->clock = queues().synchronization.host();
    ticket->activity =
        &activity_of(command.site != nullptr ? *command.site : Call::site(), kind_of(command.work), command.work);
    ticket->queue = command.queue;
    ticket->is_in_graph = command.is_in_graph;
    const std::uint64_t number = submitted_++;
    Job& job = jobs_[number] = {std::move(command), std::move(after), ticket, number};
    for (const Ticket& earlier : job.after) {
      if (earlier->has_ended) continue;
      earlier->waiting.push_back(&job);
      ++job.unended;
    }
    if (job.unended == 0) ready_.emplace(number, &job);
    advance();
    if (ticket->has_ended) return ticket;
    auto* const copy = std::get_if<Copy>(&job.command.work);
    if (copy != nullptr) stage(*copy);
    if (job.unended != 0 && (queues().watch.has_shared_memory() || (copy != nullptr && !copy->is_staged)))
      Context::get().leave_unchecked(
          "the host's accesses to memory that a command will use, while that has yet to run");
    watch_over();
    return ticket;
  }

  void end(Completion& completion) {
    completion.has_ended = true;
    for (Job* job : std::exchange(completion.waiting, {})) {
      if (--job->unended == 0) ready_.emplace(job->number, job);
    }
    progressed();
  }

  // Runs all that is ready, in the order of submission.
  void advance() {
    if (std::exchange(is_advancing_, true)) return;
    for (bool changed = std::exchange(parked_may_go_on_, false);; changed = resume_parked()) {
      for (; !ready_.empty() && !is_held(); changed = true) start(*ready_.extract(ready_.begin()).mapped());
      if (!changed) break;
    }
    is_advancing_ = false;
  }

  void wait(const std::vector<Ticket>& tickets) {
    for (const Ticket& ticket : tickets) {
      if (ticket->has_ended) continue;
      waits_.push_back({&Call::site(), ticket});
      parked_may_go_on_ = true;
      for (advance(); !ticket->has_ended; advance()) {
        watch_over();
        CallLocks locks;
        if (!has_busy_kernel()) {
          changed_.wait(locks);
        } else {
          changed_.wait_for(locks, kTurn);  // Other threads get a turn.
          parked_may_go_on_ = true;
        }
      }
      waits_.erase(std::ranges::find(waits_, ticket, &HostWait::ticket));
    }
  }

  void let_host_functions_run() {
    CallLocks locks;
    for (int blocked = 0; is_held() && blocked < 2;) {
      if (changed_.wait_for(locks, kTick) == std::cv_status::timeout && function_is_running_) {
        blocked = is_blocked(function_thread_) ? blocked + 1 : 0;
      }
    }
  }

  void finish() {
    let_host_functions_run();
    for (const auto limit = Clock::now() + kLongestStall; !parked_.empty(); advance()) {
      parked_may_go_on_ = true;
      advance();
      if (parked_.empty() || (has_busy_kernel() && Clock::now() < limit)) continue;
      give_up();
    }
  }

  bool is_idle() const { return jobs_.empty(); }
  bool has_parked_kernels() const { return !parked_.empty(); }

  // Starts the thread that keeps things going while the program makes no calls.
  void watch_over() {
    if (!std::exchange(has_overseer_, true)) {
      progressed();
      start_thread([this] { oversee(); });
    }
    overseer_wakes_.notify_one();
  }

 private:
  bool is_held() const {
    return !functions_.empty() && !in_host_function && Clock::now() < function_since_ + kPatience;
  }
  bool has_busy_kernel() const { return std::ranges::count(parked_, Pause::busy, &Job::pause) != 0; }

  void progressed() {
    if (!has_overseer_) return;
    progress_at_ = Clock::now();
    blocked_since_.reset();
    changed_.notify_all();
  }

  void start(Job& job) {
    for (const Ticket& earlier : job.after) job.ticket->clock.join(earlier->clock);
    if (std::holds_alternative<HostFunction>(job.command.work)) {
      if (functions_.empty()) function_since_ = Clock::now();
      functions_.push_back(&job);
      if (!std::exchange(has_function_thread_, true)) start_thread([this] { call_host_functions(); });
      function_is_due_.notify_one();
    } else if (job.ticket->activity->may_wait) {
      job.fiber = std::make_unique<Fiber>([&job] { perform(job); });
      parked_.push_back(&job);
      resume(job);
      is_fresh_ = &job;
    } else {
      guarded([&] { perform(job); });
      retire(job);
    }
  }

  // Whichever thread runs a command, what cannot be modelled ends the process.
  static void guarded(const auto& work) {
    const HostWatch::DeviceAccess access(queues().watch);
    try {
      work();
    } catch (const std::exception& error) {
      Context::get().fail_and_exit(error.what());
    }
  }

  void retire(Job& job) {
    const auto owned = jobs_.extract(job.number);
    end(*job.ticket);
  }

  // Returns whether the kernel got anywhere.
  bool resume(Job& job) {
    bool has_ended = false;
    guarded([&] {
      // A running kernel would not see what is only noted as an allocation's contents.
      if (job.parked_at != Clock::time_point()) Context::get().memory().for_each(engine::DeviceMemory::settle);
      has_ended = job.fiber->resume();
    });
    if (has_ended) {
      std::erase(parked_, &job);
      retire(job);
      return true;
    }
    job.parked_at = Clock::now();
    if (job.pause != Pause::still_stalled) progressed();
    return job.pause == Pause::stalled;
  }

  // Returns whether something happened that others may have waited for. A busy kernel has one turn.
  bool resume_parked() {
    bool changed = false;
    const Job* const fresh = std::exchange(is_fresh_, nullptr);
    if (parked_.empty() || (parked_.size() == 1 && parked_[0] == fresh)) return false;
    for (Job* job : std::vector(parked_)) changed |= resume(*job);
    return changed;
  }

  void give_up() {
    Job& job = *parked_.front();
    report_waits(waits_, jobs_);
    job.gives_up = true;
    resume(job);
  }

  void call_host_functions() {
    const Call call("");
    CallLocks locks;
    function_thread_ = gettid();
    for (;; advance()) {
      function_is_due_.wait(locks, [&] { return !functions_.empty(); });
      Job& job = *functions_.front();
      if (!job.command.is_cancelled || !job.command.is_cancelled()) {
        // It may tell any thread that it ran, in ways that cannot be seen.
        host_learns(job.ticket->clock);
        function_is_running_ = in_host_function = true;
        without_call([&] { std::get<HostFunction>(job.command.work).call(); });
        function_is_running_ = in_host_function = false;
      }
      functions_.pop_front();
      function_since_ = Clock::now();
      guarded([&] { perform(job); });
      retire(job);
    }
  }

  void oversee() {
    const Call call("");
    CallLocks locks;
    while (true) {
      overseer_wakes_.wait(locks, [&] { return !jobs_.empty() || queues().deliveries.are_due_later(); });
      overseer_wakes_.wait_for(locks, has_busy_kernel() ? kTurn : kTick, [] { return false; });
      const Clock::time_point now = Clock::now();
      queues().deliveries.make_overdue();
      const bool host_is_away = now > queues().host_clock.latest_call() + kHostSilence;
      // With no memory in common, only a signal such as Ctrl-C can reach a stalled kernel.
      const auto rest = has_busy_kernel() ? 0ms : queues().watch.has_shared_memory() ? kHostSilence : 50 * kHostSilence;
      if (!parked_.empty() && now > parked_.front()->parked_at + rest) {
        parked_may_go_on_ = host_is_away || now > parked_.front()->parked_at + rest + kHostSilence;
      }
      advance();
      look_for_deadlock();
    }
  }

  void look_for_deadlock() {
    if (jobs_.empty() || has_busy_kernel() || !ready_.empty()) return;
    const Clock::time_point now = Clock::now();
    // Another process may write to memory that the program has registered or imported.
    const bool all_are_blocked =
        !waits_.empty() && (parked_.empty() || !queues().watch.has_foreign_memory()) && other_threads_are_blocked();
    if (!all_are_blocked) blocked_since_.reset();
    if (all_are_blocked && !blocked_since_) blocked_since_ = now;
    const bool is_certain = blocked_since_ && now > *blocked_since_ + kBlockedBeforeDeadlock;
    if (!is_certain && (parked_.empty() || !functions_.empty() || now < progress_at_ + kLongestStall)) return;
    // The host may have written its flag just before it began to wait.
    const Clock::time_point before = progress_at_;
    parked_may_go_on_ = true;
    advance();
    if (progress_at_ != before) return;
    const bool host_can_go_on = !parked_.empty() && !waits_.empty();
    parked_.empty() ? report_waits(waits_, jobs_) : give_up();
    if (!host_can_go_on) end_deadlocked_process();
    advance();
  }

  std::uint64_t submitted_ = 0;
  std::map<std::uint64_t, Job> jobs_;  // All that have not ended.
  std::map<std::uint64_t, Job*> ready_;
  std::vector<Job*> parked_;
  std::deque<Job*> functions_;
  std::vector<HostWait> waits_;
  const Job* is_fresh_ = nullptr;  // It was parked just now.
  bool is_advancing_ = false, parked_may_go_on_ = false;

  bool has_overseer_ = false, has_function_thread_ = false, function_is_running_ = false;
  pid_t function_thread_ = 0;
  Clock::time_point function_since_, progress_at_ = Clock::now();
  std::optional<Clock::time_point> blocked_since_;
  std::condition_variable_any changed_, function_is_due_, overseer_wakes_;
};

Scheduler* the_scheduler = nullptr;

Scheduler& scheduler() {
  // A child has none of its parent's threads, and leaves its parent's work to it.
  [[maybe_unused]] static const int hooks =
      pthread_atfork(nullptr, nullptr, [] { the_scheduler = nullptr; }) + std::atexit([] {
        const Call call("exit");
        finish_queues();
      });
  if (the_scheduler == nullptr) the_scheduler = new Scheduler;
  return *the_scheduler;
}

void follow(const std::vector<Ticket>& tickets) {
  analysis::VectorClock clock;
  for (const Ticket& ticket : tickets) clock.join(ticket->clock);
  queues().timeline.wait(tickets, Call::site());
  ++queues().waits;
  host_learns(clock);
  if (scheduler().is_idle()) queues().synchronization.forget_what_the_host_follows();
}

}  // namespace

Queues& queues() {
  static auto* const all = new Queues;
  return *all;
}

void host_learns(const analysis::VectorClock& clock) {
  before_host_resumes();
  if (!queues().synchronization.host_follows(clock)) return;
  queues().watch.host_has_waited();
  queues().deliveries.make_due();
}

bool has_parked_kernels() { return scheduler().has_parked_kernels(); }
void watch_over_queues() { scheduler().watch_over(); }

std::uint32_t new_queue_id() { return ++queues().queue_count; }

Ticket submit(Command command, std::vector<Ticket> after) {
  return scheduler().submit(std::move(command), std::move(after));
}

Ticket new_signal() {
  Ticket signal = std::make_shared<Completion>();
  signal->activity = &activity_of(Call::site(), profile::WorkKind::user_event);
  return signal;
}

void give_signal(const Ticket& signal) {
  signal->clock = queues().synchronization.host();
  queues().timeline.place_signal(*signal);
  scheduler().end(*signal);
  scheduler().advance();
}

void wait(std::vector<Ticket> tickets) {
  std::erase(tickets, nullptr);
  scheduler().wait(tickets);
  follow(tickets);
}

bool query(const std::vector<Ticket>& tickets, double allowance_ns) {
  scheduler().advance();
  std::vector<Ticket> asked = tickets;
  std::erase(asked, nullptr);
  if (!std::ranges::all_of(asked, &Completion::has_ended) || !queues().timeline.host_has_reached(asked, allowance_ns))
    return false;
  if (!std::ranges::all_of(asked, host_follows)) follow(asked);
  return true;
}

bool host_follows(const Ticket& ticket) {
  return !ticket || (ticket->has_ended && queues().synchronization.host().includes(ticket->epoch));
}

bool is_idle() { return scheduler().is_idle(); }
double device_busy_ns() {
  const profile::TimeShares shares = queues().timeline.shares();
  return shares.kernels_ns + shares.migration_ns + shares.copies_ns;
}
double host_time_ns() { return queues().timeline.host_ns(); }
void add_range(const std::string& name, std::size_t depth, double start_ns) {
  queues().timeline.add_range(name, static_cast<std::uint32_t>(depth), start_ns);
}
std::uint64_t wait_count() { return queues().waits; }

void note_graph_launch(std::size_t new_nodes) {
  queues().timeline.place_on_host({.kind = profile::WorkKind::graph_launch, .rows = static_cast<double>(new_nodes)},
                                  activity_of(Call::site(), profile::WorkKind::graph_launch));
}

void let_host_functions_run() { scheduler().let_host_functions_run(); }
bool is_in_host_function() { return in_host_function; }

void finish_queues() {
  if (the_scheduler != nullptr && !in_host_function) scheduler().finish();
}

void complete_record() {
  if (the_scheduler == nullptr) return;
  queues().managed.place_host_faults();
  queues().timeline.record(true);
}

// The program's own destructors and exit handlers, which may still wait and free, have run by now.
__attribute__((destructor)) static void at_the_end() {
  if (the_scheduler == nullptr) return;
  const Call call("exit");
  queues().deliveries.report_unawaited();
  report_leaks();
  complete_record();
}

}  // namespace stridescope::runtime
