#include "frontends/cuda/core/device_state.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {

DeviceState::DeviceState() {
  std::atexit([] { query([] { finish_work_at_exit(); }, "exit"); });
  pthread_atfork(nullptr, nullptr, [] { singleton<DeviceState>().printed.clear(); });
}

void DeviceState::flush_output() {
  if (printed.empty()) return;
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  printed.clear();
  has_printed = true;
}

void DeviceState::reveal() {
  flush_output();
  failure_is_known = failure != cudaSuccess;
  if (failure_is_known) throw Refused{.code = failure, .is_reported = true};
}

void DeviceState::recover() {
  failure = last_error() = cudaSuccess;
  failure_is_known = false;
}

void DeviceState::reset_limits() {
  limits = kFirstLimits;
  heap_was_used = has_printed = false;
  Context::get().memory().set_heap_capacity(limits[cudaLimitMallocHeapSize]);
}

void flush_printed() {
  const auto lock = Context::lock();
  singleton<DeviceState>().flush_output();
}

}  // namespace stridescope::cuda
