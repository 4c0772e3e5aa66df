// The driver's contexts, and which calls the state of a process or a thread allows. All contexts stand for the one
// modelled device, and share its addresses.
#pragma once

#include <string_view>
#include <vector>

#include "frontends/cuda/core/handles.hpp"

namespace stridescope::cuda {

struct DriverContext {
  static constexpr cudaError_t kBadHandle = cudaErrorDeviceUninitialized;
};

struct Primary {
  CUcontext context = Handle{&create<DriverContext>()};
  int users = 0;
  bool is_used_by_the_runtime = false;
};

// The calling thread's.
std::vector<CUcontext>& context_stack();
// Null if the calling thread has none.
CUcontext current_context();
// As the runtime does for a thread that has none.
void use_primary_context();

// Refuses a call that the card would refuse whatever its arguments.
void admit(std::string_view name, bool is_of_the_driver, bool needs_device);

}  // namespace stridescope::cuda
