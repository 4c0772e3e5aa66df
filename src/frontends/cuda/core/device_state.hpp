// The device's state that belongs to no handle.
#pragma once

#include <driver_types.h>

#include <array>
#include <cstddef>
#include <string>

namespace stridescope::cuda {

// What kernels print, and how they fail, shows only when the program waits for them, as on a card.
struct DeviceState {
  DeviceState();

  void flush_output();
  // After a wait: writes what kernels have printed, and refuses with the error of one that has failed.
  void reveal();
  // Forgets a failure, as the end of a context does.
  void recover();
  void reset_limits();

  std::string printed;
  cudaError_t failure = cudaSuccess;  // No work runs after it.
  bool failure_is_known = false;

  bool heap_was_used = false, has_printed = false;  // Their limits are then fixed.
  unsigned device_flags = 0;
  cudaFuncCache cache_config = cudaFuncCachePreferNone;
  // By cudaLimit.
  static constexpr std::array<std::size_t, 7> kFirstLimits{1024, 8650752, 8 << 20, 2, 2048, 64, 0};
  std::array<std::size_t, 7> limits = kFirstLimits;
};

// For a host function, which runs without the lock.
void flush_printed();

}  // namespace stridescope::cuda
