// The driver's devices and contexts. All contexts stand for the one modelled device and share its memory.
// Calls that only rename one of the runtime's are listed in ../exports/driver.txt.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "device/gpu.hpp"
#include "frontends/cuda/core/attributes.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/errors.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "frontends/cuda/driver/shared.hpp"

namespace stridescope::cuda {
namespace {

void push(CUcontext context) {
  lookup<DriverContext>(context);
  context_stack().push_back(context);
}

CUresult describe_error(const char* text, const char** answer) {
  set_optional(answer, text);
  return text == nullptr || answer == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

}  // namespace

DRIVER(cuGetErrorName)(CUresult error, const char** name) { return describe_error(driver_error_name(error), name); }
DRIVER(cuGetErrorString)(CUresult error, const char** text) {
  const char* name = driver_error_name(error);
  return describe_error(name != nullptr && error_text(error) != nullptr ? error_text(error) : name, text);
}

DRIVER(cuInit)(unsigned flags) {
  return query([&] { require(flags == 0); });
}

DRIVER(cuDeviceGet)(CUdevice* device, int ordinal) {
  return query([&] {
    require_device(ordinal);
    at(device) = 0;
  });
}

DRIVER(cuDeviceGetName)(char* name, int size, CUdevice device) {
  return query([&] {
    require_device(device);
    require(size > 0);
    std::snprintf(&at(name), static_cast<std::size_t>(size), "%s", Context::get().gpu().product.c_str());
  });
}

STRIDESCOPE_EXPORT CUresult stridescope_cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return query([&] {
    require_device(device);
    at(uuid) = device_uuid();
  });
}

DRIVER(cuDeviceTotalMem)(std::size_t* bytes, CUdevice device) {
  return query([&] {
    require_device(device);
    at(bytes) = Context::get().gpu().dram.bytes;
  });
}

DRIVER(cuDeviceComputeCapability)(int* major, int* minor, CUdevice device) {
  return query([&] {
    require_device(device);
    at(major) = device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    at(minor) = device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  });
}

DRIVER(cuDevicePrimaryCtxRetain)(CUcontext* context, CUdevice device) {
  return query([&] {
    require_device(device);
    at(context) = singleton<Primary>().context;
    ++singleton<Primary>().users;
  });
}

DRIVER(cuDevicePrimaryCtxRelease)(CUdevice device) {
  return query([&] {
    require_device(device);
    require(singleton<Primary>().users > 0, DriverContext::kBadHandle);
    if (--singleton<Primary>().users == 0 && !singleton<Primary>().is_used_by_the_runtime) finish_work();
  });
}

DRIVER(cuDevicePrimaryCtxSetFlags)(CUdevice device, unsigned flags) {
  return query([&] {
    require_device(device);
    singleton<DeviceState>().device_flags = flags;
  });
}

DRIVER(cuDevicePrimaryCtxGetState)(CUdevice device, unsigned* flags, int* active) {
  return query([&] {
    require_device(device);
    at(flags) = singleton<DeviceState>().device_flags;
    at(active) = singleton<Primary>().users > 0 || singleton<Primary>().is_used_by_the_runtime ? 1 : 0;
  });
}

STRIDESCOPE_EXPORT CUresult stridescope_cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return query([&] {
    require_device(device);
    push(at(context) = Handle{&create<DriverContext>()});
  });
}
STRIDESCOPE_EXPORT CUresult stridescope_cuCtxCreate_v3(CUcontext* context, void* /*affinities*/, int /*count*/,
                                                       unsigned flags, CUdevice device) {
  return stridescope_cuCtxCreate_v2(context, flags, device);
}
STRIDESCOPE_EXPORT CUresult stridescope_cuCtxCreate_v4(CUcontext* context, void* /*parameters*/, unsigned flags,
                                                       CUdevice device) {
  return stridescope_cuCtxCreate_v2(context, flags, device);
}

// A kernel's failure ends with its context.
DRIVER(cuCtxDestroy)(CUcontext context) {
  return query([&] {
    require(context != singleton<Primary>().context, DriverContext::kBadHandle);
    destroy<DriverContext>(context);
    std::erase(context_stack(), context);
    finish_work();
    release_all([&](const MemoryObject& block) { return block.context == context; });
    singleton<DeviceState>().recover();
  });
}

DRIVER(cuCtxPushCurrent)(CUcontext context) {
  return query([&] { push(context); });
}

DRIVER(cuCtxPopCurrent)(CUcontext* context) {
  return query([&] {
    require(current_context() != nullptr, DriverContext::kBadHandle);
    set_optional(context, current_context());
    if (!context_stack().empty()) context_stack().pop_back();
  });
}

DRIVER(cuCtxSetCurrent)(CUcontext context) {
  return query([&] {
    if (!context_stack().empty()) context_stack().pop_back();
    if (context != nullptr) push(context);
  });
}

DRIVER(cuCtxGetCurrent)(CUcontext* context) {
  return query([&] { at(context) = current_context(); });
}

DRIVER(cuStreamGetCtx)(CUstream /*stream*/, CUcontext* context) { return stridescope_cuCtxGetCurrent(context); }

DRIVER(cuCtxGetId)(CUcontext context, unsigned long long* id) {
  return query([&] { at(id) = address_of(&lookup<DriverContext>(context == nullptr ? current_context() : context)); });
}

DRIVER(cuCtxGetApiVersion)(CUcontext /*context*/, unsigned* version) {
  constexpr unsigned kLastChange = 3020;
  return query([&] { at(version) = kLastChange; });
}

}  // namespace stridescope::cuda
