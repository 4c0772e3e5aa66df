// Carries out one thread's records on the model.
#pragma once

#include <array>
#include <cstdint>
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

  bool alive = false;
  int id = 0;
  unsigned core = 0;
  std::uint32_t caller = 0;

  bool has_work() const { return !records.empty() || iterations_left != 0; }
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

  void add_module(const ModuleRecord& module);
  // Runs about `budget` accesses at most.
  Stop run(Thread& thread, std::uint64_t budget);
  bool is_blocked(const Thread& thread) const {
    if (thread.iterations_left != 0 || thread.records.empty()) return false;
    const Record head = thread.records.front();
    return op_of(head) == Op::acquire && released_[head.tag % kChannels] < value_of(head);
  }
  // For a thread whose release was lost, as when a program is killed.
  void unblock(Thread& thread);
  // Call it before reading the results.
  void finish();

  const Sites& sites() const { return sites_; }
  const Objects& objects() const { return objects_; }
  const Ledger& ledger() const { return ledger_; }
  TraceSampler& sampler() { return sampler_; }
  std::uint64_t accesses() const { return sampler_.position(); }
  std::uint64_t sharing_misses() const { return model_.sharing_misses(); }
  const std::vector<memory::AddressRange>& huge_pages() const { return huge_pages_; }
  std::size_t most_threads() const { return cores_in_use_.size(); }

 private:
  bool analysing() const { return open_regions_ > 0 || !sites_.marks_regions(); }
  void switch_to(const Thread& thread);
  std::uint64_t run_some(Thread& thread, std::uint64_t budget);
  std::uint64_t run_accesses(Thread& thread, std::uint64_t budget);
  std::uint64_t run_loop(Thread& thread, std::uint64_t budget);
  std::optional<Stop> run_control(Thread& thread);
  void begin_loop(Thread& thread, Record head, std::span<const Record> operands);
  void begin_range(Thread& thread, Record head, std::span<const Record> starts);
  void change_objects(const Thread& thread, Record head, std::uint64_t bytes);
  void begin_thread(Thread& thread, Record head, std::uint64_t stack);
  void release(std::uint32_t channel, std::uint64_t ticket);

  std::uint32_t line_bytes_;
  Sites sites_;
  Objects objects_;
  Ledger ledger_;
  TraceSampler sampler_;
  memory::CpuModel model_;
  std::vector<memory::AddressRange> huge_pages_;
  std::vector<memory::Access> expanded_;

  std::vector<bool> cores_in_use_;
  unsigned last_core_ = 0;
  std::uint64_t concurrent_until_ = 0;
  int open_regions_ = 0;
  std::array<std::uint64_t, kChannels> released_{};  // Every ticket below this has been carried out.
  std::set<std::pair<std::uint32_t, std::uint64_t>> released_early_;
};

}  // namespace stridescope::cpu
