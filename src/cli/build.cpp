#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "cli/escaped_code.hpp"
#include "cli/session.hpp"
#include "cli/signals.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/tools.hpp"
#include "toolchain/wrappers/wrappers.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

constexpr int kMostFilesSearched = 100'000;

bool holds_cuda_source(const fs::path& folder) {
  std::error_code unreadable;
  int seen = 0;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, unreadable), end;
       entry != end && seen++ < kMostFilesSearched; entry.increment(unreadable)) {
    if (entry->path().extension() == ".cu") return true;
    if (entry->path().filename().string().starts_with('.')) entry.disable_recursion_pending();
  }
  return false;
}

// Looks in the folders that the command names, or else in the current one. A CMake build folder of a CUDA project holds
// a .cu file of CMake's own.
bool is_cuda_project(const Words& command) {
  const auto names_cuda = [](const std::string& word) {
    const bool joined = word.starts_with("-S") || word.starts_with("-C");
    return word.ends_with(".cu") || fs::path(word).filename() == "nvcc" ||
           holds_cuda_source(word.substr(joined ? 2 : 0));
  };
  const auto is_folder = [](const std::string& word) {
    std::error_code no_path;
    return fs::exists(fs::path(word) / "CMakeLists.txt", no_path) || fs::exists(fs::path(word) / "Makefile", no_path) ||
           fs::exists(fs::path(word) / "build.ninja", no_path);
  };
  return std::ranges::any_of(command, names_cuda) ||
         (std::ranges::none_of(command, is_folder) && holds_cuda_source("."));
}

class Build : public Command {
 public:
  Syntax syntax() override {
    return {.options = {{"--device", &devices_, "NAME|FILE.toml",
                         "A GPU: leave the host code alone. A CPU: instrument it"}},
            .compiler_words = &stray_words_,
            .program_words = &command_};
  }

  int run() override {
    if (command_.empty() || !stray_words_.empty())
      throw Error("give the build command after --, as in `stridescope build -- make`");
    const device::Selection devices = device_catalog().select(devices_, {});
    const bool cuda = devices_.empty() && is_cuda_project(command_);
    if (cuda) {
      toolchain::require_tool(toolchain::Tool::nvcc);
      fmt::print(stderr, "stridescope: building a CUDA project for {}; to analyse its CPU code, add --device host\n",
                 devices.gpu.name);
    }
    const bool instrument = devices.cpu_named || (devices_.empty() && !cuda);
    if (instrument) toolchain::require_tool(toolchain::Tool::clang);
    const process::Command build{command_, toolchain::build_environment(instrument, compute_capability(devices.gpu))};
    if (!instrument) process::become(build);
    // Files are stamped by a coarser clock.
    const fs::file_time_type started = fs::file_time_type::clock::now() - std::chrono::milliseconds(10);
    // The command is looked up on this process's own PATH.
    setenv("PATH", build.environment.at("PATH").c_str(), 1);
    outlive_signals();
    const int status = run_in_foreground(build).status;
    if (const std::string warning = warning_of_escaped_code(command_, started); !warning.empty())
      fmt::print(stderr, "stridescope: {}\n", printable_line(warning));
    return status;
  }

 private:
  Words devices_, stray_words_, command_;
};

}  // namespace

extern const CommandInfo kBuild = {
    "build", "[--device NAME] -- COMMAND...", "Build a project for analysis with its own build system",
    []() -> std::unique_ptr<Command> { return std::make_unique<Build>(); },
    "Without --device, a project that holds a .cu file is built for the default GPU, and any other has its C and C++\n"
    "instrumented. Start from a clean tree, and configure under this command too.\n\n"
    "  stridescope build -- make -j8\n"
    "  stridescope build -- cmake -S . -B out && stridescope build -- cmake --build out\n"
    "  stridescope run ./app"};

}  // namespace stridescope::cli
