// Decides which thread's records the model takes next.
//
// On the device, threads that are ready run at the same time. Here they may have taken turns on fewer cores, which
// would hide false sharing. So the model steps through all threads' records side by side, in the order that their
// locks, barriers, starts and joins impose, and waits for a thread that is ready but has not had its turn: the others
// then fill their rings and give up the cores to it.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "analysis/cpu/interpreter.hpp"
#include "analysis/cpu/trace_reader.hpp"

namespace stridescope::cpu {

class Scheduler {
 public:
  Scheduler(TraceReader& trace, Interpreter& interpreter, std::filesystem::path run_folder)
      : trace_(trace), interpreter_(interpreter), run_folder_(std::move(run_folder)) {}

  // Until the program has ended and its trace is used up. False if some of the program went unmodelled.
  bool run();

 private:
  using Clock = std::chrono::steady_clock;

  bool run_until_end();
  bool fetch(std::size_t slot);
  bool fetch_all();
  void check_program();
  void nap();
  bool should_wait();
  bool some_thread_is_late();
  bool run_round();
  void adapt_quantum();
  void abandon_unfinished_loops();

  TraceReader& trace_;
  Interpreter& interpreter_;
  std::filesystem::path run_folder_;
  std::vector<Thread> threads_;                // By slot.
  std::map<int, std::uint64_t> silent_since_;  // A thread's CPU ticks when it was first found without records.

  bool ended_ = false, complete_ = true, gives_up_ = false, expects_threads_ = false;
  unsigned naps_ = 0;  // Since the model last ran anything.
  std::uint64_t quantum_ = 4, sharing_misses_ = 0;
  Clock::time_point next_check_, next_survey_;
  std::optional<Clock::time_point> stopped_at_;
  Clock::duration patience_ = std::chrono::seconds(2);
};

}  // namespace stridescope::cpu
