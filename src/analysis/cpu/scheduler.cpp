#include "analysis/cpu/scheduler.hpp"

#include <set>
#include <thread>
#include <utility>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::cpu {
namespace {

using namespace std::chrono_literals;
using Stop = Interpreter::Stop;

// A core keeps a contended line for a few accesses before it is taken. While no line is contended, turns grow longer,
// which changes nothing and is faster.
constexpr std::uint64_t kShortestQuantum = 4, kLongestQuantum = 512;
constexpr std::uint64_t kRoundAccesses = 1 << 16;
// A thread that uses this much CPU time without a record is spinning, or in code that is not instrumented.
constexpr std::uint64_t kSilentTicks = 2;
// Between two windows it may well be silent for longer.
constexpr std::uint64_t kSilentTicksInGap = 16;
constexpr unsigned kNapsForLostRelease = 200;
// A loop is recorded before it runs, so the last one of a program that died may be far longer than what ran of it.
constexpr std::uint64_t kMostIterationsAfterDeath = 1 << 27;
constexpr auto kGraceAfterStop = 2s;

struct TaskState {
  bool ready = false;
  std::uint64_t ticks = 0;
};

TaskState state_of(const std::filesystem::path& task) {
  constexpr std::size_t kUserTicks = 11, kSystemTicks = 12;
  const std::string stat = try_read_file(task / "stat").value_or("");
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return {};
  const auto fields = split(std::string_view(stat).substr(name_end + 2), ' ');
  if (fields.size() <= kSystemTicks) return {};
  return {fields[0] == "R" || fields[0] == "D", std::strtoull(fields[kUserTicks].data(), nullptr, 10) +
                                                    std::strtoull(fields[kSystemTicks].data(), nullptr, 10)};
}

}  // namespace

bool Scheduler::fetch(std::size_t slot) {
  Thread& thread = threads_[slot];
  if (thread.has_work()) return true;
  // A lone thread's records come in whole chunks, so that its results do not depend on timing.
  thread.records = trace_.fetch(slot, ended_ || stopped_at_ || threads_.size() > 1);
  if (thread.has_work() && !silent_since_.empty()) silent_since_.erase(thread.id);
  return thread.has_work();
}

bool Scheduler::fetch_all() {
  threads_.resize(std::max(threads_.size(), trace_.slots()));
  bool any = false;
  for (std::size_t slot = 0; slot < threads_.size(); ++slot) any |= fetch(slot);
  return any;
}

void Scheduler::check_program() {
  ended_ = ended_ || trace_.program_ended();
  const Clock::time_point now = Clock::now();
  if (now < next_check_) return;
  next_check_ = now + 100ms;
  std::error_code error;
  if (!stopped_at_ && exists(run_folder_ / kStopFile, error)) stopped_at_ = now;
  const bool outstays = stopped_at_ && !ended_ && now > *stopped_at_ + kGraceAfterStop;
  const bool interrupted = stopped_at_ && now > *stopped_at_ + 200ms && exists(run_folder_ / kInterruptFile, error);
  gives_up_ = outstays || interrupted || !exists(run_folder_, error);
}

void Scheduler::nap() { std::this_thread::sleep_for(std::min(++naps_ / 8 + 1, 100U) * 100us); }

bool Scheduler::some_thread_is_late() {
  std::set<int> served, in_gap;
  for (const Thread& thread : threads_) {
    // A thread's first record gives its id.
    if (thread.has_work()) served.insert(thread.alive ? thread.id : static_cast<int>(value_of(thread.records.front())));
    if (thread.alive && thread.window.phase == Phase::gap) in_gap.insert(thread.id);
  }
  std::error_code error;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", trace_.header().pid), error), end;
       task != end && !error; task.increment(error)) {
    const int id = std::atoi(task->path().filename().c_str());
    if (served.contains(id)) continue;
    const TaskState state = state_of(task->path());
    const std::uint64_t allowed = in_gap.contains(id) ? kSilentTicksInGap : kSilentTicks;
    if (state.ready && state.ticks < silent_since_.try_emplace(id, state.ticks).first->second + allowed) return true;
  }
  return false;
}

bool Scheduler::should_wait() {
  const bool all_have_work =
      std::ranges::all_of(threads_, [](const Thread& thread) { return thread.has_work() || !thread.alive; });
  const Clock::time_point start = Clock::now();
  if (ended_ || (!expects_threads_ && (all_have_work || start < next_survey_))) return false;
  // Waiting is free until it holds up the program. From then on it may take as long as the model's own work.
  if (patience_ <= 0s && trace_.holds_up_program()) return false;
  if (some_thread_is_late()) return expects_threads_ = true;
  // Threads that sleep on, as an idle pool does, are looked at for a tenth of the time at most.
  next_survey_ = start + 10 * (Clock::now() - start);
  // A thread that has just written its first records is found in the next fetch.
  const auto busy = [&] { return std::ranges::count_if(threads_, &Thread::has_work); };
  const auto before = busy();
  fetch_all();
  if (busy() == before) expects_threads_ = false;
  return false;
}

void Scheduler::adapt_quantum() {
  const bool contended = std::exchange(sharing_misses_, interpreter_.sharing_misses()) != interpreter_.sharing_misses();
  quantum_ = contended ? kShortestQuantum : std::min(2 * quantum_, kLongestQuantum);
}

// Ends as soon as there may be a thread to wait for. False if every thread with records is blocked.
bool Scheduler::run_round() {
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < threads_.size(); ++slot) {
    if (threads_[slot].has_work()) slots.push_back(slot);
  }
  const std::uint64_t end = interpreter_.accesses() + kRoundAccesses;
  bool any_progress = false;
  for (bool more = true; more && interpreter_.accesses() < end; adapt_quantum()) {
    const auto at_acquire = [&](std::size_t slot) { return interpreter_.is_blocked(threads_[slot]); };
    if (std::ranges::all_of(slots, at_acquire)) break;
    any_progress = true;
    for (const std::size_t slot : slots) {
      const Stop stop = interpreter_.run(threads_[slot], slots.size() == 1 ? kRoundAccesses : quantum_);
      const bool ran_dry = !fetch(slot);
      expects_threads_ |= stop == Stop::woke || (ran_dry && slots.size() > 1);
      if (ran_dry || stop == Stop::woke) more = false;
    }
  }
  return any_progress;
}

void Scheduler::abandon_unfinished_loops() {
  for (std::size_t slot = 0; slot < threads_.size(); ++slot) {
    Thread& thread = threads_[slot];
    if (thread.iterations_left == 0 || thread.iterations_run < kMostIterationsAfterDeath) continue;
    if (thread.records.empty()) thread.records = trace_.fetch(slot, true);
    if (!thread.records.empty()) continue;
    interpreter_.abandon_loop(thread);
    complete_ = false;
  }
}

bool Scheduler::run() {
  const bool complete = run_until_end();
  for (std::size_t slot = 0; slot < threads_.size(); ++slot)
    interpreter_.add_totals(threads_[slot], trace_.schedule(slot));
  return complete;
}

bool Scheduler::run_until_end() {
  for (check_program(); !gives_up_; check_program()) {
    if (!fetch_all()) {
      if (ended_) return complete_;
      nap();
      continue;
    }
    const Clock::time_point start = Clock::now();
    if (should_wait()) {
      nap();
      if (trace_.holds_up_program()) patience_ -= Clock::now() - start;
    } else if (run_round()) {
      naps_ = 0;
      patience_ += Clock::now() - start;
      if (ended_ && !trace_.header().exited) abandon_unfinished_loops();
    } else if (ended_ || naps_ > kNapsForLostRelease) {
      interpreter_.unblock(*std::ranges::find_if(threads_, &Thread::has_work));
    } else {
      nap();
    }
  }
  return false;
}

}  // namespace stridescope::cpu
