// Runs commands in an order that their dependencies allow. Everything here needs a Call in progress.
//
// A command that is ready runs at once, so a program without races runs in the order of its calls, and its figures
// repeat. Only what cannot finish yet goes on apart from the caller: a host function has a thread of its own, a kernel
// that waits for others is parked, and the commands behind them run when they end. Whether the program has waited for a
// command is decided by the order that it asked for, never by what has run.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "analysis/gpu/ordering/history.hpp"
#include "runtime/queues/call.hpp"
#include "runtime/queues/commands.hpp"

namespace stridescope::runtime {

struct Activity;
struct Job;

// The end of one command. All but `has_ended` are set when it has.
struct Completion : analysis::Ordered {
  bool has_ended = false;
  const Activity* activity = nullptr;
  std::uint32_t queue = 0;
  bool is_in_graph = false;
  std::uint64_t step = 0;  // Its number on the timeline.
  bool on_copy_engine = false;
  double queued_ns = 0, start_ns = 0, end_ns = 0;
  // What the host's own work and sleep had added until then. The program's events show it, and the report does not.
  double pause_ns = 0;
  std::vector<Job*> waiting;
};
using Ticket = std::shared_ptr<Completion>;

inline constexpr std::uint32_t kDefaultQueue = 0;
std::uint32_t new_queue_id();

// Null tickets are left out, here and below.
Ticket submit(Command command, std::vector<Ticket> after);

// What the host itself ends, as OpenCL's user events.
Ticket new_signal();
void give_signal(const Ticket& signal);

// Blocks until these have ended. From then on the host's accesses and commands follow them.
void wait(std::vector<Ticket> tickets);
// Whether they have all ended, by the timeline too. If so, it counts as a wait.
// The host may be behind by the allowance.
bool query(const std::vector<Ticket>& tickets, double allowance_ns = 0);
bool host_follows(const Ticket& ticket);
bool is_idle();
// The time so far in which the device has worked.
double device_busy_ns();
// Where the host is on the timeline, and a span of its own from some such time until now. These need only the lock.
double host_time_ns();
void add_range(const std::string& name, std::size_t depth, double start_ns);
// How often the host has waited.
std::uint64_t wait_count();
// The host's part in launching a graph, some of whose nodes the device has yet to receive.
void note_graph_launch(std::size_t new_nodes);

// Gives the host functions that are due a moment to run, unless they wait for the caller.
void let_host_functions_run();
bool is_in_host_function();
// Runs what can still run, and ends the kernels that cannot, as the end of the process does.
void finish_queues();
// Adds what only the end of the program tells to the record.
void complete_record();

}  // namespace stridescope::runtime
