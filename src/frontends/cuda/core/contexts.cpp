#include "frontends/cuda/core/contexts.hpp"

#include <pthread.h>

#include <algorithm>
#include <initializer_list>

#include "frontends/cuda/core/device_state.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::cuda {
namespace {

bool is_initialised = false, was_inherited = false;

void initialise() {
  if (is_initialised) return;
  is_initialised = true;
  pthread_atfork(nullptr, nullptr, [] { was_inherited = true; });
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> beginnings) {
  return std::ranges::any_of(beginnings, [&](std::string_view beginning) { return name.starts_with(beginning); });
}

// The others find their context through a handle or a pointer.
bool needs_current_context(std::string_view name) {
  return is_among(name, {"cuMemAlloc", "cuMemHostAlloc", "cuMemHostRegister", "cuMemGetInfo", "cuModuleLoad",
                         "cuStreamCreate", "cuEventCreate", "cuArrayCreate", "cuArray3DCreate", "cuCtxSynchronize",
                         "cuCtxGetLimit", "cuCtxSetLimit", "cuCtxGetDevice"}) &&
         !name.ends_with("Async");
}

}  // namespace

std::vector<CUcontext>& context_stack() {
  thread_local auto* const stack = new std::vector<CUcontext>;
  return *stack;
}

CUcontext current_context() { return context_stack().empty() ? nullptr : context_stack().back(); }

void use_primary_context() {
  singleton<Primary>().is_used_by_the_runtime = true;
  if (context_stack().empty()) context_stack().push_back(singleton<Primary>().context);
}

void admit(std::string_view name, bool is_of_the_driver, bool needs_device) {
  if (!is_of_the_driver) {
    if (needs_device || is_among(name, {"cudaGetDevice", "cudaSetDevice", "cudaDevice", "cudaInit"})) initialise();
  } else if (name == "cuInit") {
    initialise();
  } else if (!is_initialised && !is_among(name, {"cuDriverGetVersion", "cuGetProcAddress", "cuLogs"})) {
    refuse(cudaErrorInitializationError, "cuInit has not been called");
  }
  if (is_of_the_driver && current_context() == nullptr && needs_current_context(name) && !uses_named_context()) {
    refuse(cudaErrorDeviceUninitialized, "the thread has no current context");
  }
  if (runtime::is_in_host_function() && (needs_device || name == "cudaGetDevice")) {
    refuse(cudaErrorNotPermitted, "a host function may not call CUDA");
  }
  if (!needs_device) return;
  if (was_inherited) refuse(cudaErrorInitializationError, "the process was forked after CUDA had been initialised");
  if (!is_of_the_driver) use_primary_context();
  const DeviceState& device = singleton<DeviceState>();
  if (device.failure_is_known) throw Refused{.code = device.failure, .is_reported = true};
}

}  // namespace stridescope::cuda
