// Errors, versions and the one device.
#include <cstdio>
#include <cstring>
#include <utility>

#include "frontends/cuda/core/arrays.hpp"
#include "frontends/cuda/core/attributes.hpp"
#include "frontends/cuda/core/contexts.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/errors.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

constexpr int kVersion13 = 13000, kVersion12 = 12090;
constexpr const char* kBusId = "0000:00:00.0";

const char* or_unrecognized(const char* text) { return text == nullptr ? "unrecognized error code" : text; }

Status get_properties(void* properties, int device, int major_version) {
  return query(
      [&] {
        require(properties != nullptr);
        require_device(device);
        write_device_properties(properties, major_version);
      },
      "stridescope_cudaGetDeviceProperties");
}

std::size_t& limit(cudaLimit which) {
  require(static_cast<std::size_t>(which) < singleton<DeviceState>().limits.size(), cudaErrorUnsupportedLimit);
  const bool kernels_can_wait = device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9;
  require(which != cudaLimitDevRuntimeSyncDepth || kernels_can_wait, cudaErrorUnsupportedLimit);
  return singleton<DeviceState>().limits[which];
}

}  // namespace

CUDART(cudaPeekAtLastError)() { return last_error(); }
CUDART(cudaGetLastError)() { return std::exchange(last_error(), cudaSuccess); }

STRIDESCOPE_ENTRY(const char*, cudaGetErrorName)(cudaError_t error) { return or_unrecognized(error_name(error)); }
STRIDESCOPE_ENTRY(const char*, cudaGetErrorString)(cudaError_t error) { return or_unrecognized(error_text(error)); }

CUDART(cudaDriverGetVersion)(int* version) {
  return query([&] { at(version) = kVersion13; });
}
CUDART(cudaRuntimeGetVersion)(int* version) {
  return query([&] { at(version) = kVersion13; });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaRuntimeGetVersion(int* version) {
  return query([&] { at(version) = kVersion12; });
}

CUDART(cudaGetDeviceCount)(int* count) {
  return query([&] { at(count) = 1; });
}
CUDART(cudaGetDevice)(int* device) {
  return query([&] { at(device) = 0; });
}
CUDART(cudaSetDevice)(int device) {
  return query([&] {
    require_device(device);
    use_primary_context();
  });
}
CUDART(cudaInitDevice)(int device, unsigned /*device_flags*/, unsigned /*flags*/) {
  return query([&] { require_device(device); });
}
CUDART(cudaChooseDevice)(int* device, const cudaDeviceProp* /*wanted*/) {
  return query([&] { at(device) = 0; });
}
CUDART(cudaSetValidDevices)(int* devices, int count) {
  return query([&] {
    for (int i = 0; i < count; ++i) require_device((&at(devices))[i]);
  });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGetDeviceProperties(void* properties, int device) {
  return get_properties(properties, device, 13);
}
STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGetDeviceProperties_v2(void* properties, int device) {
  return get_properties(properties, device, 12);
}

CUDART(cudaDeviceGetAttribute)(int* value, cudaDeviceAttr attribute, int device) {
  return query([&] {
    require_device(device);
    at(value) = device_attribute(static_cast<CUdevice_attribute>(attribute));
  });
}

CUDART(cudaDeviceGetTexture1DLinearMaxWidth)(std::size_t* width, const cudaChannelFormatDesc* /*format*/, int device) {
  return query([&] {
    require_device(device);
    at(width) = static_cast<std::size_t>(device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
  });
}

CUDART(cudaDeviceGetPCIBusId)(char* text, int size, int device) {
  return query([&] {
    require_device(device);
    require(size > 0);
    std::snprintf(&at(text), static_cast<std::size_t>(size), "%s", kBusId);
  });
}
CUDART(cudaDeviceGetByPCIBusId)(int* device, const char* text) {
  return query([&] {
    require(std::strstr(kBusId, &at(text)) != nullptr, cudaErrorInvalidDevice);
    at(device) = 0;
  });
}

CUDART(cudaDeviceCanAccessPeer)(int* can, int device, int peer) {
  return query([&] {
    require_device(device | peer);
    at(can) = 0;
  });
}
CUDART(cudaDeviceEnablePeerAccess)(int peer, unsigned /*flags*/) {
  return api(
      [&] { refuse(peer == 0 ? cudaErrorPeerAccessUnsupported : cudaErrorInvalidDevice, "there is one device"); });
}
CUDART(cudaDeviceDisablePeerAccess)(int /*peer*/) {
  return api([] { refuse(cudaErrorInvalidDevice, "there is one device"); });
}
CUDART(cudaDeviceGetP2PAttribute)(int* /*value*/, cudaDeviceP2PAttr /*attribute*/, int /*from*/, int /*to*/) {
  return query([] { refuse(cudaErrorInvalidDevice, "there is one device"); });
}

CUDART(cudaSetDeviceFlags)(unsigned flags) {
  return query([&] {
    require((flags & ~unsigned{cudaDeviceMask}) == 0);
    singleton<DeviceState>().device_flags = flags;
  });
}
CUDART(cudaGetDeviceFlags)(unsigned* flags) {
  return query([&] { at(flags) = singleton<DeviceState>().device_flags | cudaDeviceMapHost; });
}

CUDART(cudaDeviceSetLimit)(cudaLimit which, std::size_t value) {
  return api([&] {
    constexpr std::size_t kLargestStack = 512 << 10;
    const DeviceState& device = singleton<DeviceState>();
    const bool is_in_use = which == cudaLimitMallocHeapSize ? device.heap_was_used
                                                            : which == cudaLimitPrintfFifoSize && device.has_printed;
    if (is_in_use && limit(which) != value) refuse(cudaErrorInvalidValue, "a kernel has already used what it limits");
    if (which == cudaLimitStackSize && value > kLargestStack)
      refuse(cudaErrorInvalidValue, "a thread's stack cannot exceed 512 KiB");
    limit(which) = value;
    if (which == cudaLimitMallocHeapSize) Context::get().memory().set_heap_capacity(value);
  });
}
CUDART(cudaDeviceGetLimit)(std::size_t* value, cudaLimit which) {
  return api([&] { at(value) = limit(which); });
}
CUDART(cudaDeviceSetCacheConfig)(cudaFuncCache config) {
  return api([&] { singleton<DeviceState>().cache_config = config; });
}
CUDART(cudaDeviceGetCacheConfig)(cudaFuncCache* config) {
  return api([&] { at(config) = singleton<DeviceState>().cache_config; });
}

// Banks have had a fixed width since Maxwell.
STRIDESCOPE_EXPORT cudaError_t stridescope_cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* config) {
  return api([&] { at(config) = cudaSharedMemBankSizeFourByte; });
}

// Hints that change no result. exports/cudart.txt lists them.
STRIDESCOPE_EXPORT cudaError_t stridescope_accept() {
  return api([] {});
}

CUDART(cudaDeviceSynchronize)() {
  return api([] { synchronise_device(); });
}

// It leaves the memory of pools alone, and does not bring back a device on which a kernel has failed.
CUDART(cudaDeviceReset)() {
  return query([] {
    finish_work();
    DeviceState& device = singleton<DeviceState>();
    last_error() = cudaSuccess;
    device.failure_is_known = device.failure != cudaSuccess;
    if (device.failure_is_known) device.failure = cudaErrorDevicesUnavailable;
    device.reset_limits();
    destroy_streams_and_events();
    singleton<Handles<MipmappedArray>>().clear();
    singleton<Handles<Array>>().clear();
    runtime::report_leaks();
    release_all([](const MemoryObject& block) { return !block.pool; });
    for (const auto& [handle, library] : singleton<Handles<Library>>()) library->reset();
  });
}

}  // namespace stridescope::cuda
