// Device code that a program loads or links itself, and the launches of its kernels.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "device/gpu.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/made_images.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "support/files.hpp"

namespace stridescope::cuda {
namespace {

using std::size_t;

struct Linker {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  runtime::ModuleSource source;
  std::string image;
};

// Takes what bears on ptxas, and leaves the logs empty.
runtime::ModuleSource source_with(unsigned count, const CUjit_option* options, void** values) {
  require(count == 0 || (options != nullptr && values != nullptr));
  runtime::ModuleSource source;
  for (unsigned i = 0; i < count; ++i) {
    const auto number = static_cast<unsigned>(address_of(values[i]));
    if (options[i] == CU_JIT_MAX_REGISTERS) source.ptxas_options.push_back(fmt::format("-maxrregcount={}", number));
    if (options[i] == CU_JIT_OPTIMIZATION_LEVEL)
      source.ptxas_options.push_back(fmt::format("-O{}", std::min(number, 3U)));
    if (options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER) {
      set_optional(static_cast<char*>(values[i]), '\0');
    }
    if (options[i] == CU_JIT_WALL_TIME) values[i] = nullptr;
  }
  return source;
}

void add_file(runtime::ModuleSource& source, const char* path) {
  const std::optional<std::string> image = try_read_file(&at(path));
  if (!image) refuse(cudaErrorFileNotFound, fmt::format("{} cannot be read", path));
  add_image(source, *image);
}

// An archive is taken to be NVIDIA's device library. A kernel that calls into one is named when it is decoded.
bool holds_code(CUjitInputType type) {
  if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_NVVM) unsupported("Linking a host object or NVVM code");
  return type != CU_JIT_INPUT_LIBRARY;
}

Kernel& kernel_named(const void* handle, const char* name) {
  auto& library = lookup<Library>(handle);
  const std::vector<std::string> symbols = library.module().kernel_symbols();
  if (std::ranges::count(symbols, &at(name)) == 0)
    refuse(cudaErrorSymbolNotFound, fmt::format("there is no kernel {}", name));
  return library.kernel(name);
}

}  // namespace

DRIVER(cuModuleLoadDataEx)(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  return api([&] {
    runtime::ModuleSource source = source_with(count, options, values);
    add_image_at(source, image);
    at(module) = Handle{&load_library(std::move(source))};
  });
}
DRIVER(cuModuleLoadData)(CUmodule* module, const void* image) {
  return stridescope_cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

// This and the next ignore their last arguments, which are hints about loading.
STRIDESCOPE_EXPORT CUresult stridescope_cuLibraryLoadData(CUmodule* library, const void* image, CUjit_option* options,
                                                          void** values, unsigned count) {
  return stridescope_cuModuleLoadDataEx(library, image, count, options, values);
}

STRIDESCOPE_EXPORT CUresult stridescope_cuLibraryLoadFromFile(CUmodule* library, const char* path,
                                                              CUjit_option* options, void** values, unsigned count) {
  return api([&] {
    runtime::ModuleSource source = source_with(count, options, values);
    add_file(source, path);
    at(library) = Handle{&load_library(std::move(source))};
  });
}
DRIVER(cuModuleLoad)(CUmodule* module, const char* path) {
  return stridescope_cuLibraryLoadFromFile(module, path, nullptr, nullptr, 0);
}

DRIVER(cuModuleUnload)(CUmodule module) {
  return query([&] {
    finish_work();
    unload_library(module);
  });
}

DRIVER(cuModuleGetLoadingMode)(CUmoduleLoadingMode* mode) {
  return query([&] { at(mode) = CU_MODULE_LAZY_LOADING; });
}

DRIVER(cuModuleGetFunction)(CUfunction* function, CUmodule module, const char* name) {
  return api([&] { at(function) = Handle{&kernel_named(module, name)}; });
}

STRIDESCOPE_EXPORT CUresult stridescope_cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  return api([&] { at(count) = static_cast<unsigned>(lookup<Library>(module).module().kernel_symbols().size()); });
}

STRIDESCOPE_EXPORT CUresult stridescope_cuModuleEnumerateFunctions(CUfunction* functions, unsigned room,
                                                                   CUmodule module) {
  return api([&] {
    auto& library = lookup<Library>(module);
    const std::vector<std::string> symbols = library.module().kernel_symbols();
    for (size_t i = 0; i < std::min<size_t>(room, symbols.size()); ++i)
      (&at(functions))[i] = Handle{&library.kernel(symbols[i])};
  });
}

DRIVER(cuModuleGetGlobal)(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return api([&] {
    const engine::Allocation* variable = lookup<Library>(module).module().variable(&at(name));
    if (variable == nullptr) refuse(cudaErrorSymbolNotFound, fmt::format("there is no variable {}", name));
    set_optional(address, variable->address);
    set_optional(size, variable->size);
  });
}

// A library is its module, and a kernel its function.
DRIVER(cuLibraryGetModule)(CUmodule* module, CUlibrary library) {
  return api([&] { at(module) = Handle{&lookup<Library>(library)}; });
}
DRIVER(cuFuncGetModule)(CUmodule* module, CUfunction function) {
  return api([&] { at(module) = Handle{find_kernel(function)->library.get()}; });
}

DRIVER(cuFuncGetAttribute)(int* value, CUfunction_attribute attribute, CUfunction function) {
  return api([&] { at(value) = find_kernel(function)->attribute(attribute); });
}
DRIVER(cuFuncSetAttribute)(CUfunction function, CUfunction_attribute attribute, int value) {
  // Triton tries an attribute of later drivers to learn whether it is known, which is no mistake.
  if (attribute >= CU_FUNC_ATTRIBUTE_MAX) return CUDA_ERROR_INVALID_VALUE;
  return api([&] { find_kernel(function)->set_attribute(attribute, value); });
}
DRIVER(cuKernelSetAttribute)(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice /*device*/) {
  return api([&] { find_kernel(kernel)->set_attribute(attribute, value); });
}

DRIVER(cuLinkCreate)(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  return api([&] { at(state) = Handle{&(create<Linker>() = {source_with(count, options, values)})}; });
}

DRIVER(cuLinkAddData)(CUlinkState state, CUjitInputType type, void* data, size_t size, const char* /*name*/,
                      unsigned /*count*/, CUjit_option* /*options*/, void** /*values*/) {
  return api([&] {
    if (holds_code(type)) add_image(lookup<Linker>(state).source, {&at(static_cast<const char*>(data)), size});
  });
}

DRIVER(cuLinkAddFile)(CUlinkState state, CUjitInputType type, const char* path, unsigned /*count*/,
                      CUjit_option* /*options*/, void** /*values*/) {
  return api([&] {
    if (holds_code(type)) add_file(lookup<Linker>(state).source, path);
  });
}

// In place of a cubin, the program gets the texts one after the other, and loading them finds the parts again.
DRIVER(cuLinkComplete)(CUlinkState state, void** image, size_t* size) {
  return api([&] {
    auto& linker = lookup<Linker>(state);
    linker.image.clear();
    for (const std::string& text : linker.source.ptx) linker.image += text;
    remember_image(linker.image, linker.source);
    set_optional(image, linker.image.data());
    set_optional(size, linker.image.size() + 1);
  });
}

DRIVER(cuLinkDestroy)(CUlinkState state) {
  return api([&] { destroy<Linker>(state); });
}

DRIVER(cuLaunchKernel)(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                       unsigned z, unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  return api([&] {
    submit(stream, KernelCall::make(function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, arguments, extra));
  });
}

// PyCUDA makes this old call before each cuLaunchKernel, which gives the shape again.
DRIVER(cuFuncSetBlockShape)(CUfunction function, int x, int y, int z) {
  return api([&] { require(find_kernel(function) != nullptr && x > 0 && y > 0 && z > 0); });
}

DRIVER(cuLaunchCooperativeKernel)(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                                  unsigned y, unsigned z, unsigned shared_bytes, CUstream stream, void** arguments) {
  return api([&] {
    KernelCall call = KernelCall::make(function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, arguments);
    call.cooperative = true;
    submit(stream, std::move(call));
  });
}

DRIVER(cuLaunchKernelEx)(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
  return api([&] {
    const CUlaunchConfig& c = at(config);
    KernelCall call = KernelCall::make(function, {c.gridDimX, c.gridDimY, c.gridDimZ},
                                       {c.blockDimX, c.blockDimY, c.blockDimZ}, c.sharedMemBytes, arguments, extra);
    call.apply({reinterpret_cast<const cudaLaunchAttribute*>(c.attrs), c.numAttrs});
    submit(c.hStream, std::move(call));
  });
}

// The largest block among those that keep the most threads resident.
DRIVER(cuOccupancyMaxPotentialBlockSize)(int* grid, int* block, CUfunction function,
                                         CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit) {
  return api([&] {
    Kernel& kernel = *find_kernel(function);
    const device::Gpu& gpu = Context::get().gpu();
    const auto warp = static_cast<int>(gpu.warp_width), most = static_cast<int>(kernel.function().max_block_threads());
    at(grid) = at(block) = 0;
    int best = 0;
    for (int threads = limit > 0 ? std::min(limit, most) : most; threads > 0; threads = (threads - 1) / warp * warp) {
      const int blocks =
          resident_blocks(kernel, threads, shared_bytes_for != nullptr ? shared_bytes_for(threads) : shared_bytes);
      if (blocks * threads <= best) continue;
      best = blocks * threads;
      *block = threads;
      *grid = blocks * static_cast<int>(gpu.sms);
    }
  });
}

}  // namespace stridescope::cuda
