#include "frontends/cuda/core/device_state.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "frontends/cuda/core/held_work.hpp"

namespace stridescope::cuda {

DeviceState::DeviceState() {
  std::atexit([] { query([] { singleton<DeviceState>().finish(); }); });
  pthread_atfork(nullptr, nullptr, [] { singleton<DeviceState>().printed.clear(); });
}

void DeviceState::flush_output() {
  if (printed.empty()) return;
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  printed.clear();
}

void DeviceState::finish() {
  run_held_work();
  flush_output();
}

void DeviceState::synchronise() {
  finish();
  failure_is_known = failure != cudaSuccess;
  if (failure_is_known) throw Refused{.code = failure, .is_reported = true};
}

void DeviceState::recover() {
  finish();
  failure = last_error() = cudaSuccess;
  failure_is_known = false;
}

}  // namespace stridescope::cuda
