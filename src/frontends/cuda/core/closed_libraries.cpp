#include "frontends/cuda/core/closed_libraries.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "support/elf.hpp"
#include "support/text.hpp"

namespace stridescope::cuda {
namespace {

// Each one's functions begin with its name, and its file with "lib" and its name.
constexpr std::array<std::string_view, 7> kClosed = {"cudnn", "cusolver", "cusparse", "cutensor",
                                                     "nccl",  "npp",      "nvjpeg"};

bool has_closed_prefix(std::string_view name) {
  return std::ranges::any_of(kClosed, [&](std::string_view prefix) { return name.starts_with(prefix); });
}
bool is_closed(std::string_view file) { return file.starts_with("lib") && has_closed_prefix(file.substr(3)); }

std::string file_holding(const void* address) {
  Dl_info binary{};
  return dladdr(address, &binary) == 0 ? "" : std::filesystem::path(binary.dli_fname).filename();
}

}  // namespace

void name_closed_libraries() {
  static bool done = false;
  if (std::exchange(done, true)) return;
  const std::string imports = elf_section("/proc/self/exe", ".dynstr").value_or("");
  std::map<std::string, std::vector<std::string_view>> calls;
  for (const std::string_view name : split(imports, '\0')) {
    if (!has_closed_prefix(name)) continue;
    const std::string file = file_holding(dlsym(RTLD_DEFAULT, std::string(name).c_str()));
    if (is_closed(file)) calls[file].push_back(name);
  }
  for (auto& [file, names] : calls) {
    std::ranges::sort(names);
    const std::string text = fmt::format("The program imports {} from {}, a closed library that cannot be modelled.",
                                         fmt::join(names, ", "), file);
    fmt::print(stderr, "stridescope: {} The run ends at the first call that needs the device.\n", printable(text));
    Context::get().note(text);
  }
}

void refuse_private_call(const void* caller) {
  const std::string file = file_holding(caller);
  if (file.starts_with("libnvrtc") || file.starts_with("libnvJitLink") || file.starts_with("libnvvm")) return;
  python::note_caller("Launch");
  const auto lock = Context::lock();
  const char* const on_the_cpu = python::is_running() ? "Do that step on the CPU." : "";
  if (is_closed(file)) unsupported(fmt::format("A call into {}, a closed library,", file), on_the_cpu);
  if (python::is_running()) {
    unsupported(fmt::format("A call into {}, which holds its own copy of NVIDIA's CUDA runtime,", file),
                "If it is a package's, do that step on the CPU, or with a kernel that is compiled as the script runs. "
                "If it is your own extension, install it again under `stridescope build -- pip install "
                "--force-reinstall --no-deps .`.");
  }
  Context::get().fail_and_exit(fmt::format(
      "{} holds NVIDIA's own CUDA runtime, which needs a card. Rebuild it from clean with `stridescope build -- make`, "
      "or give nvcc -cudart shared.",
      file));
}

}  // namespace stridescope::cuda
