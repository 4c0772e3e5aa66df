#include "frontends/cuda/core/libraries.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/gpu.hpp"
#include "frontends/cuda/core/clusters.hpp"
#include "frontends/cuda/core/grid_barrier.hpp"
#include "frontends/cuda/core/made_images.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "frontends/cuda/python/script_lines.hpp"
#include "runtime/host_names.hpp"
#include "support/error.hpp"
#include "support/library_files.hpp"
#include "toolchain/nvidia/cubin_lines.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda {
namespace {

// What nvcc puts around a fat binary in the host code.
struct Wrapper {
  static constexpr std::uint32_t kMagic = 0x466243B1;
  static constexpr std::uint32_t kLinked = 2;  // The version with -rdc.

  std::uint32_t magic, version;
  const void* fat_binary;
  const void* const* objects;  // If linked, the null-terminated list of the fat binaries that hold the PTX.
};

unsigned device_capability() {
  const device::Gpu& gpu = Context::get().gpu();
  return gpu.compute_major * 10 + gpu.compute_minor;
}

[[noreturn]] void lacks_ptx() {
  const std::string& device = Context::get().gpu().name;
  if (python::is_running()) {
    unsupported("A kernel that holds no PTX for " + device,
                "If it is a package's, do that step on the CPU. If it is your own extension's, install that again "
                "under `stridescope build -- pip install --force-reinstall --no-deps .`.");
  }
  throw Error(
      "The program's device code holds no PTX that {0} can run. Rebuild it from clean with `stridescope build --device "
      "{0} -- "
      "make`, or give nvcc -gencode arch=compute_{1},code=compute_{1}.",
      device, device_capability());
}

void add(runtime::ModuleSource& source, toolchain::PtxText ptx) {
  source.ptx.push_back(std::move(ptx.text));
  if (source.ptxas_options.empty()) source.ptxas_options = std::move(ptx.ptxas_options);
}

// A linked image also lists NVIDIA's own device library, which may have no PTX for this device.
void add_linked(runtime::ModuleSource& source, const void* const* objects) {
  for (; *objects != nullptr; ++objects) {
    if (auto ptx = toolchain::ptx_in_fat_binary(toolchain::image_at(*objects), device_capability()))
      add(source, *std::move(ptx));
  }
  if (source.ptx.empty()) lacks_ptx();
}

void load(Library& library, runtime::ModuleSource source) {
  library.ptx_capability = source.ptx.empty() ? 0 : toolchain::target_of(source.ptx.front());
  if (!source.ptx.empty() && source.ptx.front().find(".loc") == std::string::npos &&
      source.ptx.front().find(".entry") != std::string::npos) {
    Context::get().note("Some device code has no line information. Compile it with -lineinfo to get lines and names.");
  }
  python::find_script_lines(source);
  for (std::string& ptx : source.ptx) define_grid_barrier(ptx);
  library.loaded = std::make_unique<runtime::Module>(std::move(source));
}

// The card counts all of a module's, which are known if nvcc registered them.
std::uint64_t constant_bytes(Library& library, const engine::Kernel& kernel) {
  std::uint64_t registered = 0, used = 0;
  for (const auto& [host_variable, entry] : singleton<Registry>().variables) {
    const engine::Allocation* variable = entry.library == &library ? library.module().variable(entry.symbol) : nullptr;
    if (variable != nullptr && variable->kind == engine::MemoryKind::constant) registered += variable->size;
  }
  for (const engine::Variable& variable : kernel.variables) {
    if (variable.space == engine::Space::constant) used += variable.size;
  }
  return std::max(registered, used);
}

}  // namespace

std::optional<runtime::ModuleSource> source_of_image(std::string_view image) {
  const bool is_text = !toolchain::is_fat_binary(image) && !toolchain::is_cubin(image);
  if (is_text) image = image.substr(0, image.find('\0'));
  if (auto made = recall_image(image)) return made;
  if (is_text && image.find(".version") == std::string_view::npos)
    refuse(cudaErrorInvalidKernelImage, "it is not device code");
  std::optional<toolchain::PtxText> ptx = is_text ? toolchain::PtxText{std::string(image)}
                                          : toolchain::is_cubin(image)
                                              ? toolchain::ptx_in_cubin(image)
                                              : toolchain::ptx_in_fat_binary(image, device_capability());
  if (!ptx) return std::nullopt;
  if (toolchain::is_cubin(image)) ptx->text = toolchain::with_lines_of_cubin(ptx->text, image, is_library_file);
  return runtime::ModuleSource{.ptx = {std::move(ptx->text)}, .ptxas_options = std::move(ptx->ptxas_options)};
}

void add_image(runtime::ModuleSource& source, std::string_view image) {
  std::optional<runtime::ModuleSource> part = source_of_image(image);
  if (!part) lacks_ptx();
  for (std::string& text : part->ptx) add(source, {std::move(text), part->ptxas_options});
  source.sources.merge(part->sources);
  source.kernel_names.merge(part->kernel_names);
  source.parameter_names.merge(part->parameter_names);
  source.dialect = part->dialect;
}

void add_image_at(runtime::ModuleSource& source, const void* image) {
  require(image != nullptr);
  if (source.binary.empty()) source.binary = runtime::binary_holding(image);
  const auto* magic = reinterpret_cast<const char*>(&Wrapper::kMagic);
  if (std::strncmp(static_cast<const char*>(image), magic, sizeof Wrapper::kMagic) == 0) {
    const auto& wrapper = *static_cast<const Wrapper*>(image);
    if (wrapper.version == Wrapper::kLinked) return add_linked(source, wrapper.objects);
    image = wrapper.fat_binary;
  }
  add_image(source, toolchain::image_at(image));
}

Library& load_library(runtime::ModuleSource source) {
  auto& library = create<Library>();
  load(library, std::move(source));
  return library;
}

void unload_library(const void* handle) {
  const Library* library = &lookup<Library>(handle);
  auto& registry = singleton<Registry>();
  std::erase_if(registry.kernels, [&](const auto& entry) { return entry.second->library.get() == library; });
  std::erase_if(registry.variables, [&](const auto& entry) { return entry.second.library == library; });
  for (const auto& [symbol, kernel] : library->kernels) destroy<Kernel>(kernel);
  destroy<Library>(handle);
}

runtime::Module& Library::module() {
  if (loaded) return *loaded;
  runtime::ModuleSource source;
  add_image_at(source, registered_image);
  load(*this, std::move(source));
  for (const auto& [symbol, place] : managed_variables) {
    if (const engine::Allocation* variable = loaded->variable(symbol)) *place = pointer_to(variable->address);
  }
  return *loaded;
}

void Library::reset() {
  if (registered_image == nullptr || !loaded) return;
  loaded.reset();
  for (const auto& [symbol, kernel] : kernels) kernel->settings.clear();
  if (!managed_variables.empty()) module();  // The host code will not ask again.
}

Kernel& Library::kernel(const std::string& symbol) {
  Kernel*& kernel = kernels[symbol];
  if (kernel == nullptr) {
    kernel = &create<Kernel>();
    kernel->library = share<Library>(this);
    kernel->symbol = symbol;
  }
  return *kernel;
}

runtime::Function& Kernel::function() {
  runtime::Function* function = library->module().function(symbol);
  if (function == nullptr) refuse(cudaErrorInvalidDeviceFunction, fmt::format("the device code lacks {}", symbol));
  return *function;
}

std::uint32_t Kernel::dynamic_shared_limit() {
  const auto granted = settings.find(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (granted != settings.end()) return static_cast<std::uint32_t>(granted->second);
  const std::uint32_t limit = Context::get().gpu().limits.shared_per_block;
  return limit - std::min(limit, function().resources().shared_bytes);
}

int Kernel::attribute(CUfunction_attribute which) {
  const runtime::Resources& resources = function().resources();
  if (const auto setting = settings.find(which); setting != settings.end()) return setting->second;
  if (const std::optional<int> compiled = compiled_cluster_attribute(function().kernel(), which)) return *compiled;
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return static_cast<int>(function().max_block_threads());
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(resources.shared_bytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return static_cast<int>(resources.stack_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return static_cast<int>(resources.registers);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return static_cast<int>(library->ptx_capability);
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return static_cast<int>(device_capability());
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return static_cast<int>(dynamic_shared_limit());
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return cudaSharedmemCarveoutDefault;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return static_cast<int>(constant_bytes(*library, function().kernel()));
    default: require(which >= 0 && which < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

void Kernel::set_attribute(CUfunction_attribute which, int value) {
  require(which >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && which < CU_FUNC_ATTRIBUTE_MAX);
  if (which == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) require(value >= -1 && value <= 100);
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    const std::int64_t total = std::int64_t{value} + function().resources().shared_bytes;
    const std::uint32_t limit = Context::get().gpu().limits.shared_per_block_optin;
    if (value < 0 || total > limit) {
      refuse(cudaErrorInvalidValue, fmt::format("{} would have {} bytes of shared memory a block, and the limit is {}",
                                                function().name(), total, limit));
    }
    function().dynamic_shared_limit = value;
  }
  if (which == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= 0) {
    Context::get().note(
        "A preferred shared-memory carve-out is not followed: each kernel gets what its occupancy needs.");
  }
  if (compiled_cluster_attribute(function().kernel(), which).value_or(value) != value)
    refuse(cudaErrorInvalidValue, "the kernel was compiled for another cluster size");
  settings[which] = value;
}

const std::shared_ptr<Kernel>& find_kernel(const void* function) {
  require(function != nullptr, cudaErrorInvalidDeviceFunction);
  const auto registered = singleton<Registry>().kernels.find(function);
  return share<Kernel>(registered == singleton<Registry>().kernels.end() ? function : registered->second);
}

engine::Allocation& find_variable(const void* host_variable) {
  const auto registered = singleton<Registry>().variables.find(host_variable);
  // The host's name for a __managed__ variable stands for the variable itself.
  engine::Allocation* variable = registered == singleton<Registry>().variables.end()
                                     ? Context::get().memory().find(address_of(host_variable))
                                     : registered->second.library->module().variable(registered->second.symbol);
  const bool is_registered = registered != singleton<Registry>().variables.end();
  if (variable == nullptr ||
      !(is_registered || (variable->kind == engine::MemoryKind::managed && !variable->name.empty()))) {
    refuse(cudaErrorInvalidSymbol, "the symbol must be a __device__ or __constant__ variable itself");
  }
  return *variable;
}

}  // namespace stridescope::cuda
