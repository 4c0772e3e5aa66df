#include "frontends/cuda/core/nvidias_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>
#include <span>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::cuda {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> library_folders() {
  std::vector<fs::path> folders;
  const std::string wheels = process::variable("STRIDESCOPE_WHEEL_LIBRARIES");  // From src/python.
  for (const std::string_view folder : split(wheels, ':')) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  void* const program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  dlinfo(program, RTLD_DI_SERINFOSIZE, &size);
  std::vector<Dl_serinfo> search(size.dls_size / sizeof size + 1, size);
  dlinfo(program, RTLD_DI_SERINFO, search.data());
  for (const Dl_serpath& entry : std::span(&search[0].dls_serpath[0], size.dls_cnt))
    folders.emplace_back(entry.dls_name);
  if (toolchain::find_tool(toolchain::Tool::nvcc) != nullptr) {
    for (const char* name : {"lib64", "lib"}) folders.push_back(toolchain::cuda_root() / name);
  }
  return folders;
}

}  // namespace

void* open_nvidias_library(std::string_view file, std::string_view wheel) {
  for (const fs::path& folder : library_folders()) {
    std::error_code missing;
    if (fs::equivalent(folder, toolchain::library_folder(), missing)) continue;
    // The dots keep loader/redirect.c from answering with the stand-in.
    if (void* library = dlopen((folder / "./." / file).c_str(), RTLD_LAZY)) return library;
  }
  const auto lock = Context::lock();
  Context::get().fail_and_exit(
      fmt::format("NVIDIA's {} was not found. Install it with `pip install {}`, or add its folder to LD_LIBRARY_PATH.",
                  file, wheel));
}

bool is_loaded(std::string_view file) {
  return dlopen((toolchain::library_folder() / file).c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

}  // namespace stridescope::cuda
