// A command from its submission to its end.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profile/timeline.hpp"
#include "runtime/queues/fiber.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::runtime {

// All that one place in the program does of one kind, such as its launches of one kernel.
struct Activity {
  std::uint32_t id = 0;
  const CallSite* site = nullptr;
  profile::WorkKind kind = profile::WorkKind::marker;
  std::string name, symbol;  // Of a kernel or a library's function.
  bool may_wait = false;     // The kernel polls memory.

  mutable std::uint64_t count = 0;
  mutable std::string array;  // One that it works on, for the report.
  // Where an allocation is freed, or where what the host took of managed memory is fetched back.
  mutable const Activity* partner = nullptr;
};

// The same object for the same arguments. The name is that of the work's kernel or function.
const Activity& activity_of(const CallSite& site, profile::WorkKind kind, const Work& work = {});

const Activity& activity_with(std::uint32_t id);

struct Job {
  Command command;
  std::vector<Ticket> after;
  Ticket ticket;
  std::uint64_t number = 0;  // In order of submission.
  std::size_t unended = 0;   // Of `after`.

  // Of a kernel that may wait.
  std::unique_ptr<Fiber> fiber;
  Pause pause = Pause::busy;
  bool gives_up = false;
  std::chrono::steady_clock::time_point parked_at;
};

profile::WorkKind kind_of(const Work& work);
// Whether an argument points to memory that the host can reach too.
bool points_to_shared_memory(const KernelLaunch& launch);
// Does the work, checks its order and places it on the timeline. A host function has been called already.
void perform(Job& job);

}  // namespace stridescope::runtime
