#include "cli/python_program.hpp"

#include <unistd.h>

#include <filesystem>

#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;

bool is_script(const std::string& name) { return lower_case(name).ends_with(".py") && fs::is_regular_file(name); }

Words script_command(const std::string& script) {
  const std::string text = read_file(script);
  const bool names_interpreter = text.starts_with("#!") && text.find('\r') > text.find('\n');
  if (names_interpreter && access(script.c_str(), X_OK) == 0) return {fs::absolute(script)};
  const std::vector<fs::path> interpreters = toolchain::programs_on_path("python3");
  if (interpreters.empty())
    throw Error("found no python3 on PATH; name the interpreter, as in `stridescope run PYTHON -- {}`",
                shell_quoted(script));
  return {interpreters.front(), script};
}

std::map<std::string, std::string> wheel_environment(const Session& session) {
  // Libraries keep autotuners' choices, which hold for one device.
  const std::string device = toolchain::CacheKey("python").add(to_toml(session.devices().gpu.description)).name();
  const fs::path cache = toolchain::cache_folder();
  std::map<std::string, std::string> environment = {
      {"PYTHONPATH", process::prepended(toolchain::data_folder() / "python", "PYTHONPATH")},
      {"STRIDESCOPE_PYTHON_CACHE", (cache.empty() ? session.folder() : cache) / device},
      {"STRIDESCOPE_LIBRARIES", toolchain::library_folder()}};
  // A build without CUDA's headers has none.
  if (const fs::path redirect = toolchain::library_folder() / "libstridescope-redirect.so"; fs::exists(redirect))
    environment["LD_AUDIT"] = process::prepended(redirect, "LD_AUDIT");
  return environment;
}

}  // namespace stridescope::cli
