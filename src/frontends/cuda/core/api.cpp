#include "frontends/cuda/core/api.hpp"

#include <fmt/core.h>

#include <exception>
#include <utility>

#include "device/gpu.hpp"
#include "frontends/cuda/core/closed_libraries.hpp"
#include "frontends/cuda/core/contexts.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/errors.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "runtime/queues/call.hpp"
#include "support/files.hpp"

namespace stridescope::cuda {
namespace {

// What the program called, as its library's jump tells it.
struct Entry {
  std::string_view name;
  int major = 0;
};
thread_local Entry next_entry, current_entry;

// "cuMemAlloc" for cuMemAlloc_v2, and "cudaLaunchKernel" for __cudaLaunchKernel_ptsz.
std::string_view public_name(std::string_view name) {
  if (name.starts_with("stridescope")) name.remove_prefix(name.find('_') + 1);
  if (name.starts_with("__")) name.remove_prefix(2);
  return name.substr(0, name.find('_'));
}

bool is_of_the_driver(std::string_view name) { return name.size() > 2 && name.starts_with("cu") && name[2] <= 'Z'; }

// "main.cu:12: ", or nothing if the program has no line information.
std::string calling_place() {
  const SourceLine caller = python::is_running() ? python::script_line() : Context::calling_line();
  std::error_code no_folder;
  return caller.line == 0
             ? ""
             : fmt::format("{}:{}: ", path_from(std::filesystem::current_path(no_folder), caller.file), caller.line);
}

// Correct programs try a call to learn what the device has, or what a pointer is.
bool is_probe(std::string_view name, cudaError_t code, bool needs_device) {
  switch (code) {
    case cudaErrorMemoryAllocation:
    case cudaErrorNotSupported:
    case cudaErrorUnsupportedLimit:
    case cudaErrorInvalidDevice:
    case cudaErrorPeerAccessUnsupported:
    case cudaErrorSymbolNotFound:
    case cudaErrorFileNotFound:
    case cudaErrorHostMemoryAlreadyRegistered: return true;
    case cudaErrorInvalidValue: return !needs_device || name.find("Get") != std::string_view::npos;
    case cudaErrorInitializationError:
    case cudaErrorDeviceUninitialized: return name.starts_with("cuCtx") && name != "cuCtxSynchronize";
    default: return false;
  }
}

void report(std::string_view name, const Refused& refused, bool needs_device) {
  if (refused.is_reported) return;
  const char* const status = is_of_the_driver(name) ? driver_error_name(static_cast<CUresult>(Status{refused.code}))
                                                    : error_name(refused.code);
  if (is_probe(name, refused.code, needs_device)) {
    return Context::get().note(fmt::format("{}{} failed with {}{}{}.", calling_place(), name, status,
                                           refused.detail.empty() ? "" : ": ", refused.detail));
  }
  const profile::FailedCall failure{std::string(name), status, refused.detail};
  Context::get().record({.faults = {{.details = failure, .where = runtime::Call::site().line()}}});
}

Status run(Body body, const char* function, bool needs_device) {
  const Entry entry = next_entry.name.empty() ? Entry{function} : std::exchange(next_entry, {});
  const std::string_view name = public_name(entry.name);
  if (needs_device && !runtime::Call::is_in_progress()) python::note_caller(entry.name);
  const runtime::Call call(name);
  if (!runtime::Call::is_nested()) current_entry = entry;
  Context& context = Context::get();
  if (context.gpu().vendor != device::Vendor::nvidia) {
    context.fail_and_exit(fmt::format("A CUDA program needs an NVIDIA device, and {} is not one.", context.gpu().name));
  }
  name_closed_libraries();

  Status status;
  try {
    if (!runtime::Call::is_nested() && !entry.name.starts_with("__cudaRegister"))
      admit(name, is_of_the_driver(name), needs_device);
    body();
  } catch (const Refused& refused) {
    status.code = refused.code;
    if (!is_of_the_driver(name) && refused.code != cudaErrorNotReady) last_error() = refused.code;
    report(name, refused, needs_device);
  } catch (const std::exception& error) {
    context.fail_and_exit(error.what());
  }
  return status;
}

}  // namespace

Status::operator CUresult() const {
  switch (code) {
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidChannelDescriptor:
    case cudaErrorInvalidMemcpyDirection:
    case cudaErrorInvalidFilterSetting:
    case cudaErrorInvalidNormSetting: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    default: return static_cast<CUresult>(code);
  }
}

void refuse(cudaError_t code, std::string detail) { throw Refused{code, std::move(detail)}; }

Status api(Body body, const char* entry) { return run(body, entry, true); }
Status query(Body body, const char* entry) { return run(body, entry, false); }

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

bool has_per_thread_stream() { return current_entry.name.ends_with("_ptsz") || current_entry.name.ends_with("_ptds"); }
bool uses_named_context() { return current_entry.name.starts_with("cuCtx") && current_entry.name.ends_with("_v2"); }
bool is_cuda_12() { return current_entry.major == 12; }

void unsupported(std::string_view what, std::string_view advice) {
  const auto lock = Context::lock();
  singleton<DeviceState>().flush_output();
  Context::get().fail_and_exit(
      fmt::format("{}{} cannot be modelled.{}{}", calling_place(), what, advice.empty() ? "" : " ", advice));
}

// The jump tables call this first. It must leave all but the first two floating-point arguments alone.
STRIDESCOPE_EXPORT void stridescope_enter(const char* name, int major) { next_entry = {name, major}; }

// What the jump tables call for a function that has no entry point.
STRIDESCOPE_EXPORT void stridescope_unimplemented(const char* name) {
  python::note_caller("Launch");
  unsupported(fmt::format("The call {}", name), python::is_running() ? "Do that step on the CPU." : "");
}

}  // namespace stridescope::cuda
