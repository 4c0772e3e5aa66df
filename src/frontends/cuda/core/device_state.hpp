// The device's state that belongs to no handle.
#pragma once

#include <driver_types.h>

#include <array>
#include <cstddef>
#include <string>

namespace stridescope::cuda {

// Work runs as it is queued. What it prints, and how it fails, shows only when the program waits for it, as on a card.
struct DeviceState {
  DeviceState();

  void flush_output();
  // Runs the work that was held back, and writes what kernels have printed.
  void finish();
  // The same, and then refuses with the error of a kernel that has failed.
  void synchronise();
  // Forgets a failure, as the end of a context does.
  void recover();

  std::string printed;
  cudaError_t failure = cudaSuccess;  // No work runs after it.
  bool failure_is_known = false;

  bool runtime_is_used = false;  // As opposed to the driver API alone.
  unsigned device_flags = 0;
  cudaFuncCache cache_config = cudaFuncCachePreferNone;
  // By cudaLimit, with the values that a card starts with.
  std::array<std::size_t, 7> limits{1024, 8650752, 8 << 20, 2, 2048, 64, 0};
};

}  // namespace stridescope::cuda
