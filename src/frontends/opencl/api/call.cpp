#include "frontends/opencl/api/call.hpp"

#include <algorithm>
#include <new>
#include <unordered_map>
#include <utility>

#include "runtime/context.hpp"

namespace stridescope::opencl {
namespace {

// The calls whose failure is a mistake of the program's. The others are how programs learn what there is.
std::string_view name_of(const void* entry) {
#define STRIDESCOPE_CALL(name) {reinterpret_cast<const void*>(dispatch_table().name), #name}
  // clang-format off
  static const auto& names = *new std::unordered_map<const void*, std::string_view>{
      STRIDESCOPE_CALL(clCreateBuffer), STRIDESCOPE_CALL(clCreateBufferWithProperties), STRIDESCOPE_CALL(clCreateSubBuffer),
      STRIDESCOPE_CALL(clRetainMemObject), STRIDESCOPE_CALL(clReleaseMemObject), STRIDESCOPE_CALL(clCreateKernel),
      STRIDESCOPE_CALL(clSetKernelArg), STRIDESCOPE_CALL(clReleaseKernel), STRIDESCOPE_CALL(clReleaseProgram),
      STRIDESCOPE_CALL(clReleaseCommandQueue), STRIDESCOPE_CALL(clReleaseEvent), STRIDESCOPE_CALL(clReleaseContext),
      STRIDESCOPE_CALL(clEnqueueNDRangeKernel), STRIDESCOPE_CALL(clEnqueueTask), STRIDESCOPE_CALL(clEnqueueReadBuffer),
      STRIDESCOPE_CALL(clEnqueueWriteBuffer), STRIDESCOPE_CALL(clEnqueueCopyBuffer), STRIDESCOPE_CALL(clEnqueueFillBuffer),
      STRIDESCOPE_CALL(clEnqueueReadBufferRect), STRIDESCOPE_CALL(clEnqueueWriteBufferRect),
      STRIDESCOPE_CALL(clEnqueueCopyBufferRect), STRIDESCOPE_CALL(clEnqueueMapBuffer),
      STRIDESCOPE_CALL(clEnqueueUnmapMemObject), STRIDESCOPE_CALL(clEnqueueMigrateMemObjects),
      STRIDESCOPE_CALL(clEnqueueMarkerWithWaitList), STRIDESCOPE_CALL(clEnqueueBarrierWithWaitList),
      STRIDESCOPE_CALL(clFinish), STRIDESCOPE_CALL(clWaitForEvents), STRIDESCOPE_CALL(clCreateUserEvent),
      STRIDESCOPE_CALL(clSetUserEventStatus), STRIDESCOPE_CALL(clSetEventCallback)};
  // clang-format on
#undef STRIDESCOPE_CALL
  const auto name = names.find(entry);
  return name != names.end() ? name->second : "";
}

// Empty for the failures that a correct program can meet.
std::string_view name_of_misuse(cl_int code) {
#define STRIDESCOPE_CODE(name) \
  case name: return #name
  switch (code) {
    // clang-format off
    STRIDESCOPE_CODE(CL_MEM_COPY_OVERLAP); STRIDESCOPE_CODE(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    STRIDESCOPE_CODE(CL_OUT_OF_RESOURCES); STRIDESCOPE_CODE(CL_INVALID_VALUE); STRIDESCOPE_CODE(CL_INVALID_CONTEXT);
    STRIDESCOPE_CODE(CL_INVALID_COMMAND_QUEUE); STRIDESCOPE_CODE(CL_INVALID_HOST_PTR);
    STRIDESCOPE_CODE(CL_INVALID_MEM_OBJECT); STRIDESCOPE_CODE(CL_INVALID_PROGRAM);
    STRIDESCOPE_CODE(CL_INVALID_PROGRAM_EXECUTABLE); STRIDESCOPE_CODE(CL_INVALID_KERNEL_NAME);
    STRIDESCOPE_CODE(CL_INVALID_KERNEL); STRIDESCOPE_CODE(CL_INVALID_ARG_INDEX); STRIDESCOPE_CODE(CL_INVALID_ARG_VALUE);
    STRIDESCOPE_CODE(CL_INVALID_ARG_SIZE); STRIDESCOPE_CODE(CL_INVALID_KERNEL_ARGS);
    STRIDESCOPE_CODE(CL_INVALID_WORK_DIMENSION); STRIDESCOPE_CODE(CL_INVALID_GLOBAL_OFFSET);
    STRIDESCOPE_CODE(CL_INVALID_GLOBAL_WORK_SIZE); STRIDESCOPE_CODE(CL_INVALID_EVENT_WAIT_LIST);
    STRIDESCOPE_CODE(CL_INVALID_EVENT); STRIDESCOPE_CODE(CL_INVALID_OPERATION); STRIDESCOPE_CODE(CL_INVALID_PROPERTY);
    // clang-format on
    default: return "";
  }
#undef STRIDESCOPE_CODE
}

void report(std::string_view call, const Failure& failure) {
  const std::string_view status = name_of_misuse(failure.code);
  if (call.empty() || status.empty() || failure.is_reported) return;
  const profile::FailedCall details{std::string(call), std::string(status), failure.reason};
  runtime::Context::get().record({.faults = {{.details = details, .where = runtime::Call::site().line()}}});
}

bool has_new_callbacks = false;

}  // namespace

cl_int guarded(const void* entry, const std::function<void()>& body) {
  const std::string_view name = name_of(entry);
  const runtime::Call call(name.empty() ? "OpenCL" : name);
  cl_int status = CL_SUCCESS;
  try {
    body();
  } catch (const Failure& failure) {
    report(name, failure);
    status = failure.code;
  } catch (const std::bad_alloc&) {
    status = CL_OUT_OF_HOST_MEMORY;
  } catch (const std::exception& error) {
    runtime::Context::get().fail(error.what());
    status = CL_OUT_OF_RESOURCES;
  }
  if (std::exchange(has_new_callbacks, false)) runtime::let_host_functions_run();
  return status;
}

void call_back(std::function<void()> callback, runtime::Ticket after) {
  has_new_callbacks = true;
  runtime::submit({runtime::HostFunction{std::move(callback)}}, {std::move(after)});
}

void Answer::bytes(std::span<const std::byte> bytes) const {
  if (value_ != nullptr) {
    require(capacity_ >= bytes.size(), CL_INVALID_VALUE);
    std::ranges::copy(bytes, static_cast<std::byte*>(value_));
  }
  if (size_ != nullptr) *size_ = bytes.size();
}

const cl_icd_dispatch& dispatch_table() {
  static const cl_icd_dispatch table = [] {
    cl_icd_dispatch calls{};
    for (auto* add : {add_platform_calls, add_device_calls, add_queue_calls, add_event_calls, add_buffer_calls,
                      add_transfer_calls, add_program_calls, add_kernel_calls, add_absent_calls}) {
      add(calls);
    }
    return calls;
  }();
  return table;
}

}  // namespace stridescope::opencl
