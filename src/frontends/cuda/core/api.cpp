#include "frontends/cuda/core/api.hpp"

#include <fmt/core.h>

#include <exception>
#include <set>
#include <utility>

#include "device/gpu.hpp"
#include "frontends/cuda/core/closed_libraries.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/errors.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "support/files.hpp"

namespace stridescope::cuda {
namespace {

thread_local std::unique_lock<std::recursive_mutex>* held_lock = nullptr;

std::string public_name(std::string_view entry) {
  entry.remove_prefix(entry.find('_') + 1);
  if (entry.starts_with("__")) entry.remove_prefix(2);
  return std::string(entry.substr(0, entry.find('_')));
}

// "main.cu:12: ", or nothing if the program has no line information.
std::string calling_place() {
  const SourceLine caller = python::is_running() ? python::script_line() : Context::calling_line();
  std::error_code no_folder;
  return caller.line == 0
             ? ""
             : fmt::format("{}:{}: ", path_from(std::filesystem::current_path(no_folder), caller.file), caller.line);
}

// Finding the line is slow, so each kind of mistake is reported once, where it is first made.
void report(std::string_view entry, const Refused& refused) {
  constexpr std::size_t kMostReports = 40;
  struct Reported : std::set<std::string> {};
  if (refused.is_reported || singleton<Reported>().size() > kMostReports) return;
  const std::string text = fmt::format("{} failed with {}{}{}.", public_name(entry), error_name(refused.code),
                                       refused.detail.empty() ? "" : ": ", refused.detail);
  if (!singleton<Reported>().insert(text).second) return;
  const bool is_one_too_many = singleton<Reported>().size() > kMostReports;
  Context::get().note(is_one_too_many ? "More calls failed than are listed here." : calling_place() + text);
}

Status run(Body body, const char* entry, bool needs_healthy_device) {
  if (needs_healthy_device && held_lock == nullptr) python::note_caller(entry);
  auto lock = Context::lock();
  Context& context = Context::get();
  if (context.gpu().vendor != device::Vendor::nvidia) {
    context.fail_and_exit(fmt::format("A CUDA program needs an NVIDIA device, and {} is not one.", context.gpu().name));
  }
  name_closed_libraries();
  const DeviceState& session = singleton<DeviceState>();
  if (needs_healthy_device && session.failure_is_known) return {last_error() = session.failure};

  auto* const outer_lock = std::exchange(held_lock, &lock);
  Status status;
  try {
    body();
  } catch (const Refused& refused) {
    last_error() = status.code = refused.code;
    report(entry, refused);
  } catch (const std::exception& error) {
    context.fail_and_exit(error.what());
  }
  held_lock = outer_lock;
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

void call_back(Body body) {
  auto* const lock = held_lock;
  lock->unlock();
  body();
  lock->lock();
}

void unsupported(std::string_view what, std::string_view advice) {
  const auto lock = Context::lock();
  singleton<DeviceState>().flush_output();
  Context::get().fail_and_exit(
      fmt::format("{}{} cannot be modelled.{}{}", calling_place(), what, advice.empty() ? "" : " ", advice));
}

// What the jump tables call for a function that has no entry point.
STRIDESCOPE_EXPORT void stridescope_unimplemented(const char* name) {
  python::note_caller("Launch");
  unsupported(fmt::format("The call {}", name), python::is_running() ? "Do that step on the CPU." : "");
}

}  // namespace stridescope::cuda
