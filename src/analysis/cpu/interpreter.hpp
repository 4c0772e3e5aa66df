// Carries out one thread's records on the model.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "analysis/cpu/ledger.hpp"
#include "analysis/cpu/trace.hpp"
#include "analysis/cpu/trace_sampler.hpp"

namespace stridescope::cpu {

struct Thread {
  std::span<const Record> records;  // Fetched, and not yet carried out.
  // The loop in progress.
  std::vector<memory::Stream> streams;
  std::uint64_t iterations_left = 0, iterations_run = 0;
  std::vector<memory::Stream> last_lines;  // Of ranges that span one line more than their partner.

  // Changes of phase that come in the middle of the next or the current loop, with the `at` records that place them.
  std::deque<Record> planned;
  std::uint64_t planned_work = 0;  // Of that whole loop.
  std::uint32_t planned_counter = 0;
  WindowState window;
  std::uint64_t misses_before_window = 0;
  bool warms_slowly = false;  // Its last window missed too seldom to fill L1 in its first part.

  bool alive = false;
  int id = 0;
  unsigned core = 0;
  Callers callers;

  bool has_work() const { return !records.empty() || iterations_left != 0; }
};

struct BranchKey {
  std::uint32_t site, caller;  // A branch in a library's template goes by the call into that.

  auto operator<=>(const BranchKey&) const = default;
};

struct BranchCounts {
  SampledCount executions, missed;
};

class Interpreter {
 public:
  enum class Stop {
    budget,
    no_work,
    blocked,  // At an acquire whose releases other threads have not reached.
    woke,     // After a release that may start or wake threads.
  };

  explicit Interpreter(const device::Cpu& cpu);

  // One that is not loaded yet gets its globals when the trace says so.
  void add_module(const ModuleRecord& module, bool is_loaded);
  // Runs about `budget` accesses at most.
  Stop run(Thread& thread, std::uint64_t budget);
  bool is_blocked(const Thread& thread) const {
    if (thread.iterations_left != 0 || thread.records.empty()) return false;
    const Record head = thread.records.front();
    return op_of(head) == Op::acquire && released_[head.tag % kChannels] < value_of(head);
  }
  // For a thread whose release was lost, as when a program is killed.
  void unblock(Thread& thread);
  // For a loop that was recorded, of a program that died in it.
  void abandon_loop(Thread& thread);
  // Adds what a slot's counters say, once its records are used up.
  void add_totals(const Thread& thread, const WindowSchedule& schedule);
  // Call it before reading the results.
  void finish();

  const Sites& sites() const { return sites_; }
  const Objects& objects() const { return objects_; }
  const Ledger& ledger() const { return ledger_; }
  const Extrapolation& extrapolation() const { return extrapolation_; }
  const std::map<BranchKey, BranchCounts>& branches() const { return branches_; }
  // When the outermost regions began and ended, by CLOCK_MONOTONIC.
  const std::vector<RegionTimes>& regions() const { return regions_; }
  std::uint64_t windows() const { return windows_; }
  TraceSampler& sampler() { return sampler_; }
  std::uint64_t accesses() const { return sampler_.position(); }
  std::uint64_t sharing_misses() const { return model_.sharing_misses(); }
  const std::vector<memory::AddressRange>& huge_pages() const { return huge_pages_; }
  std::size_t most_threads() const { return cores_in_use_.size(); }

 private:
  bool analysing(const Thread& thread) const {
    return thread.window.phase != Phase::gap && (open_regions_ > 0 || !sites_.marks_regions());
  }
  void load_globals(std::uint32_t first_site);
  void use_huge_pages(memory::AddressRange range);
  void count_branches(const Thread& thread, Record record);
  void change_regions(Record record);
  void follow_windows(Thread& thread, Record record);
  void change_phase(Thread& thread, Record record);
  std::uint64_t follow_plan(Thread& thread);
  static void skip(Thread& thread, std::uint64_t iterations);
  void switch_to(const Thread& thread);
  std::uint64_t run_some(Thread& thread, std::uint64_t budget);
  std::uint64_t run_accesses(Thread& thread, std::uint64_t budget);
  std::uint64_t run_loop(Thread& thread, std::uint64_t iterations);
  std::optional<Stop> run_control(Thread& thread);
  void begin_loop(Thread& thread, Record head, std::span<const Record> operands);
  void begin_range(Thread& thread, Record head, std::span<const Record> starts);
  void change_objects(const Thread& thread, Record head, std::uint64_t bytes);
  void begin_thread(Thread& thread, Record head, std::uint64_t stack);
  void release(std::uint32_t channel, std::uint64_t ticket);

  device::Cpu cpu_;
  std::uint32_t line_bytes_;
  Sites sites_;
  Objects objects_;
  Ledger ledger_;
  TraceSampler sampler_;
  memory::CpuModel model_;
  std::vector<memory::AddressRange> huge_pages_;
  std::vector<memory::Access> expanded_;
  Extrapolation extrapolation_;
  std::map<BranchKey, BranchCounts> branches_;
  std::uint64_t windows_ = 0, window_started_ = 0;

  std::vector<bool> cores_in_use_;
  unsigned last_core_ = 0;
  std::uint64_t concurrent_until_ = 0;
  int open_regions_ = 0;
  std::vector<RegionTimes> regions_;
  std::array<std::uint64_t, kChannels> released_{};  // Every ticket below this has been carried out.
  std::set<std::pair<std::uint32_t, std::uint64_t>> released_early_;
};

}  // namespace stridescope::cpu
