#include "runtime/quick.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/queue.hpp"
#include "support/exit_watch.hpp"

namespace stridescope::runtime {
namespace {

std::atomic<bool> anything_is_uncomputed = false, host_memory_is_uncomputed = false;

[[noreturn]] void end_program(const char* when = "before it could read results that were not computed") {
  const auto lock = Context::lock();
  profile::Profile part;
  part.ended_early = true;
  part.notes = {fmt::format("--quick ended the program {}. Any later launches are not in this report.", when)};
  Context::get().record(std::move(part));
  complete_record();
  std::fflush(nullptr);
  ExitWatch::finish();
  std::_Exit(0);
}

}  // namespace

void leave_uncomputed(engine::Allocation& allocation) {
  engine::DeviceMemory::changed(allocation);
  allocation.uncomputed = anything_is_uncomputed = true;
  if (allocation.exposed) host_memory_is_uncomputed = true;
}

bool has_left_anything_out() { return anything_is_uncomputed; }

void end_after_window() { end_program("after the launches that --launch-count chose"); }

void before_host_reads(const engine::Allocation& allocation) {
  if (allocation.uncomputed) end_program();
}

void before_host_resumes() {
  if (host_memory_is_uncomputed) end_program();
}

}  // namespace stridescope::runtime
