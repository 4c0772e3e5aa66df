#include <algorithm>

#include "cli/session.hpp"
#include "shaders/compile.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

using toolchain::Tool;

// Something that a front end needs, and where it is or else how to get it.
struct Need {
  std::string name;
  bool met;
  std::string text;
};

Need tool(Tool wanted) {
  const std::string name(toolchain::tool_name(wanted));
  const toolchain::InstalledTool* found = toolchain::find_tool(wanted);
  if (!found) return {name, false, toolchain::missing_tool_message(wanted)};
  return {name, true, fmt::format("{} ({}.{})", found->path, found->major, found->minor)};
}

Need own_part(const std::string& name) {
  const fs::path path = toolchain::library_folder() / name;
  return {"front end", fs::exists(path),
          fs::exists(path) ? path.string() : "this stridescope was built without " + name};
}

Need from_package(const std::string& name, bool met, const std::string& package) {
  return {name, met, met ? "installed" : fmt::format("install it with `sudo apt install {}`", package)};
}

bool has_header(const std::string& header) {
  const toolchain::InstalledTool* clang = toolchain::find_tool(Tool::clang);
  return clang &&
         process::run({{clang->path, "-E", "-x", "c", "-"}}, fmt::format("#include <{}>\n", header)).status == 0;
}

bool print_front_end(std::string_view name, const std::vector<Need>& needs) {
  const bool ready = std::ranges::all_of(needs, &Need::met);
  fmt::print("{}: {}\n", name, ready ? "ready" : "not ready");
  for (const Need& need : needs)
    fmt::print("  {:<9}{:<16}{}\n", need.met ? "ok" : "MISSING", need.name, printable(need.text));
  return ready;
}

class Doctor : public Command {
 public:
  Syntax syntax() override {
    return {{{"--install", &install_, "", "Fetch the missing NVIDIA tools from PyPI into ~/.local/share/stridescope"}}};
  }

  int run() override {
    if (install_) {
      const process::Command install{
          {toolchain::data_folder() / "install-tools", toolchain::private_environments().back(), "cuda"}};
      if (process::wait_for(process::start(install)).status != 0) {
        throw Error("the tools could not be installed; that needs python3-venv and access to PyPI");
      }
    }
    const Need host_compiler = from_package("g++", !toolchain::programs_on_path("g++").empty(), "g++");
    const bool ready[] = {
        print_front_end("C and C++", {own_part("stridescope-cpu-pass.so"), tool(Tool::clang), tool(Tool::clangxx)}),
        print_front_end("CUDA", {own_part("libcudart.so.13"), own_part("stridescope-parser"), tool(Tool::nvcc),
                                 host_compiler, tool(Tool::ptxas), tool(Tool::nvdisasm)}),
        print_front_end("OpenCL", {own_part("libstridescope-opencl.so"), tool(Tool::clang),
                                   from_package("libclc", fs::exists("/usr/lib/clc/nvptx64--nvidiacl.bc"), "libclc-19"),
                                   from_package("OpenCL headers", has_header("CL/cl.h"), "ocl-icd-opencl-dev"),
                                   tool(Tool::ptxas), tool(Tool::nvdisasm)})};
    print_front_end(
        "Shaders (optional)",
        {{"compiler", fs::exists(shaders::compiler_program()),
          fs::exists(shaders::compiler_program()) ? shaders::compiler_program().string()
                                                  : "build again with glslang-dev, spirv-tools, spirv-headers, "
                                                    "libspirv-cross-c-shared-dev and libvulkan-dev"},
         from_package("Mesa's driver", !shaders::driver_manifest().empty(), "mesa-vulkan-drivers")});
    fmt::print("Cache: {}\n", printable(toolchain::cache_folder().string()));
    return std::ranges::count(ready, false) > 0;
  }

 private:
  bool install_ = false;
};

}  // namespace

extern const CommandInfo kDoctor = {
    "doctor", "[--install]", "Say what is missing, and how to get it",
    []() -> std::unique_ptr<Command> { return std::make_unique<Doctor>(); },
    "The exit status is 1 if anything is missing. Each kind of program needs only its own section."};

}  // namespace stridescope::cli
