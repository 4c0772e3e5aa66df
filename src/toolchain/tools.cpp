#include "toolchain/tools.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

struct Requirement {
  std::string_view name;
  std::string_view before_version;  // What precedes the version in the output of --version.
  int oldest, newest;
  std::string_view install;
};

constexpr std::string_view kInstallCuda =
    "install the CUDA toolkit (no GPU or driver is needed) and put its bin folder on PATH, or run "
    "`stridescope doctor --install`";
constexpr std::string_view kInstallClang = "install it with `sudo apt install clang-19`";

constexpr std::array<Requirement, kTools.size()> kRequirements = {{
    {"nvcc", "release ", 12, 13, kInstallCuda},
    {"ptxas", "release ", 12, 13, kInstallCuda},
    {"nvdisasm", "release ", 12, 13, kInstallCuda},
    {"clang-19", "clang version ", 19, 19, kInstallClang},
    {"clang++-19", "clang version ", 19, 19, kInstallClang},
}};

const Requirement& requirement(Tool tool) { return kRequirements[static_cast<std::size_t>(tool)]; }

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::optional<InstalledTool> inspect(const fs::path& path, const Requirement& wanted) {
  if (!is_program(path)) return std::nullopt;
  InstalledTool tool{.path = path.string(), .identity = file_identity(path)};
  const std::string banner =
      cached_text(CacheKey("version").add(tool.identity), [&] { return process::run({{tool.path, "--version"}}).out; });
  const std::size_t at = banner.find(wanted.before_version);
  if (at == banner.npos) return std::nullopt;
  std::sscanf(banner.c_str() + at + wanted.before_version.size(), "%d.%d", &tool.major, &tool.minor);
  if (tool.major < wanted.oldest || tool.major > wanted.newest) return std::nullopt;
  return tool;
}

std::optional<InstalledTool> search(const Requirement& wanted) {
  std::vector<fs::path> candidates = programs_on_path(wanted.name);
  for (const fs::path& environment : private_environments()) {
    candidates.push_back(environment / "cuda/bin" / wanted.name);
  }
  candidates.push_back(fs::path("/usr/local/cuda/bin") / wanted.name);
  for (const fs::path& candidate : candidates) {
    if (auto tool = inspect(candidate, wanted)) return tool;
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> programs_on_path(std::string_view name) {
  const char* path = std::getenv("PATH");
  std::vector<fs::path> programs;
  for (const std::string_view folder : split(path ? path : "/usr/bin:/bin", ':')) {
    if (const fs::path program = fs::path(folder) / name; is_program(program))
      programs.push_back(fs::absolute(program));
  }
  return programs;
}

const InstalledTool* find_tool(Tool tool) {
  struct Answer {
    std::once_flag asked;
    std::optional<InstalledTool> tool;
  };
  // Never destroyed: front ends are called from exit handlers.
  static auto& answers = *new std::array<Answer, kTools.size()>;
  Answer& answer = answers[static_cast<std::size_t>(tool)];
  std::call_once(answer.asked, [&] { answer.tool = search(requirement(tool)); });
  return answer.tool ? &*answer.tool : nullptr;
}

const InstalledTool& require_tool(Tool tool) {
  if (const InstalledTool* found = find_tool(tool)) return *found;
  throw Error("{}", missing_tool_message(tool));
}

std::string_view tool_name(Tool tool) { return requirement(tool).name; }

std::string missing_tool_message(Tool tool) {
  const Requirement& wanted = requirement(tool);
  const std::string versions =
      wanted.oldest == wanted.newest ? "" : fmt::format(" of version {} to {}", wanted.oldest, wanted.newest);
  return fmt::format("found no {}{}: {}", wanted.name, versions, wanted.install);
}

fs::path cuda_root() { return fs::canonical(require_tool(Tool::nvcc).path).parent_path().parent_path(); }

}  // namespace stridescope::toolchain
