#include "runtime/quick.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "runtime/context.hpp"

namespace stridescope::runtime {
namespace {

std::atomic<bool> host_memory_is_uncomputed = false;

[[noreturn]] void end_program() {
  Context::get().note(
      "--quick ended the program before it could read results that were not computed. Later launches are not in this "
      "report.");
  std::fflush(nullptr);
  std::_Exit(0);
}

}  // namespace

void leave_uncomputed(engine::Allocation& allocation) {
  allocation.uncomputed = true;
  if (allocation.exposed) host_memory_is_uncomputed = true;
}

void before_host_reads(const engine::Allocation& allocation) {
  if (allocation.uncomputed) end_program();
}

void before_host_resumes() {
  if (host_memory_is_uncomputed) end_program();
}

}  // namespace stridescope::runtime
