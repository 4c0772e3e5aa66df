// Driver functions by name, which is how language bindings and header-only libraries reach them.
#include <dlfcn.h>
#include <fmt/core.h>

#include <string_view>

#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/core/closed_libraries.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::cuda {
namespace {

constexpr int kNewestRevision = 4;

// The revisions that came with CUDA 11.4 or later and changed the arguments. The others serve every caller.
struct Revision {
  std::string_view name;
  int since;
};
constexpr Revision kRevisions[] = {
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuGetProcAddress_v2", 12000},
    {"cuGraphAddDependencies_v2", 12030},
    {"cuGraphAddNode_v2", 12030},
    {"cuGraphGetEdges_v2", 12030},
    {"cuGraphNodeGetDependencies_v2", 12030},
    {"cuGraphNodeGetDependentNodes_v2", 12030},
    {"cuGraphRemoveDependencies_v2", 12030},
    {"cuMemAdvise_v2", 12020},
    {"cuMemPrefetchAsync_v2", 12020},
    {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuStreamGetCtx_v2", 12050},
    {"cuStreamUpdateCaptureDependencies_v2", 12030},
};

bool is_too_new(std::string_view name, int version) {
  for (const Revision& revision : kRevisions) {
    if (revision.name == name) return revision.since > version;
  }
  return false;
}

void* find_function(const char* name, int version, bool per_thread) {
  static void* const driver = dlopen((toolchain::library_folder() / "libcuda.so.1").c_str(), RTLD_NOW);
  for (int revision = kNewestRevision; driver != nullptr && revision >= 1; --revision) {
    const std::string symbol = revision == 1 ? name : fmt::format("{}_v{}", name, revision);
    if (is_too_new(symbol, version)) continue;
    for (const char* ending : {per_thread ? "_ptsz" : "", per_thread ? "_ptds" : "", ""}) {
      if (void* function = dlsym(driver, (symbol + ending).c_str())) return function;
    }
  }
  return nullptr;
}

}  // namespace

DRIVER(cuGetProcAddress)(const char* name, void** function, int version, cuuint64_t flags,
                         CUdriverProcAddressQueryResult* result) {
  return query([&] {
    at(function) = find_function(&at(name), version, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
    set_optional(result, *function == nullptr ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND : CU_GET_PROC_ADDRESS_SUCCESS);
  });
}

STRIDESCOPE_EXPORT CUresult stridescope11_cuGetProcAddress(const char* name, void** function, int version,
                                                           cuuint64_t flags) {
  const CUresult error = stridescope_cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return error == CUDA_SUCCESS && *function == nullptr ? CUDA_ERROR_NOT_FOUND : error;
}

STRIDESCOPE_EXPORT CUresult stridescope_cudaGetDriverEntryPoint(const char* name, void** function, cuuint64_t flags,
                                                                CUdriverProcAddressQueryResult* result) {
  return stridescope_cuGetProcAddress_v2(name, function, 13000, flags, result);
}
STRIDESCOPE_EXPORT CUresult stridescope12_cudaGetDriverEntryPoint(const char* name, void** function, cuuint64_t flags,
                                                                  CUdriverProcAddressQueryResult* result) {
  return stridescope_cuGetProcAddress_v2(name, function, 12080, flags, result);
}

// The driver keeps no log, so it never calls back.
STRIDESCOPE_EXPORT CUresult stridescope_cuLogsRegisterCallback(void* /*callback*/, void* /*data*/, void** handle) {
  return query([&] { set_optional(handle, handle); });
}
STRIDESCOPE_EXPORT CUresult stridescope_cuLogsUnregisterCallback(void* /*handle*/) { return CUDA_SUCCESS; }

DRIVER(cuGetExportTable)(const void** /*table*/, const CUuuid* /*id*/) {
  refuse_private_call(__builtin_return_address(0));
  return CUDA_ERROR_NOT_FOUND;
}

}  // namespace stridescope::cuda
