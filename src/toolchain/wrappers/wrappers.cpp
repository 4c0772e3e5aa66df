#include "toolchain/wrappers/wrappers.hpp"

#include <algorithm>
#include <cstdlib>

#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/shims/protocol.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

constexpr const char* kCapabilityVariable = "STRIDESCOPE_BUILD_CAPABILITY";

fs::path wrappers_folder() { return library_folder() / "wrappers"; }

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

// Not for `cc -v` and its like, which would start to link if they were given a library.
bool links(const Words& arguments) {
  const auto is_input = [](const std::string& word) { return !word.starts_with('-') || word == "-"; };
  const auto is_header = [](const std::string& word) { return word == "c-header" || word == "c++-header"; };
  return std::ranges::any_of(arguments, is_input) && std::ranges::none_of(arguments, is_header) &&
         !has_any(arguments, {"-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only"});
}

Words with_our_cudart(Words arguments) {
  if (!find_tool(Tool::nvcc)) return arguments;
  const auto is_static_runtime = [](const std::string& word) { return word.ends_with("/libcudart_static.a"); };
  if (Words all = with_options_files(arguments, {}); std::ranges::any_of(all, is_static_runtime))
    arguments = std::move(all);
  std::ranges::replace_if(arguments, is_static_runtime, cuda_link_folder() / "libcudart_static.a");
  return Words{"-L" + cuda_link_folder().string()} + arguments;
}

// A project that was written for GCC may use tuning flags that clang has never heard of.
void drop_unknown_flags(Words& arguments, const InstalledTool& clang) {
  Words flags;
  std::ranges::copy_if(arguments, std::back_inserter(flags), [](const std::string& word) {
    return word.starts_with("-f") || (word.starts_with("-m") && word != "-mllvm");
  });
  if (flags.empty()) return;
  const std::string complaints = cached_text(CacheKey("flags").add(clang.identity).add(flags), [&] {
    return process::run({Words{clang.path, "-###", "-c", "-x", "c", "/dev/null"} + flags}).err;
  });
  std::erase_if(arguments, [&](const std::string& word) {
    return complaints.find(fmt::format("unknown argument: '{}'", word)) != std::string::npos ||
           complaints.find(fmt::format("unknown argument '{}'", word)) != std::string::npos;
  });
}

Words instrumenting_command(const std::string& name, Words arguments) {
  const InstalledTool& clang = require_tool(name.ends_with("++") ? Tool::clangxx : Tool::clang);
  drop_unknown_flags(arguments, clang);
  // The project's -Werror was tuned to another compiler's warnings.
  std::erase(arguments, "-Werror");
  const Words quiet = lenient_flags() +
                      Words{"-Qunused-arguments", "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"};
  if (!links(arguments)) return Words{clang.path} + quiet + arguments + instrumenting_flags();
  // The runtime is a shared library.
  std::erase(arguments, "-static");
  // clang's OpenMP code calls its own library, and not GCC's.
  std::ranges::replace(arguments, "-lgomp", "-fopenmp");
  return Words{clang.path} + quiet + arguments + instrumenting_flags() + instrumented_link_flags();
}

// PTX alone is all that the model runs, and is many times quicker to build than machine code for a list of cards.
Words nvcc_command(Words arguments) {
  const std::string named_nvcc = process::variable(kNamedNvccVariable);
  const Words nvcc = {named_nvcc.empty() ? require_tool(Tool::nvcc).path : named_nvcc};
  if (has_any(arguments,
              {"-cubin", "--cubin", "--version", "-V", "--help", "-h", "--list-gpu-arch", "--list-gpu-code"}))
    return nvcc + arguments;
  const Words named = take_architectures(arguments);
  const std::string capability = process::variable(kCapabilityVariable);
  if (!has_any(arguments, {"-G", "--device-debug"})) arguments.emplace_back("-lineinfo");
  return nvcc + Words{kHostLinesFlag} + with_our_cudart(std::move(arguments)) + cuda_legacy_flags() +
         ptx_flags(choose_architecture(named, capability.empty() ? kDefaultCapability : std::atoi(capability.c_str())));
}

std::string path_without_wrappers() {
  const std::string path = process::variable("PATH");
  std::string rest;
  for (const std::string_view folder : split(path, ':')) {
    if (fs::path(folder).parent_path() != wrappers_folder())
      rest += fmt::format("{}{}", rest.empty() ? "" : ":", folder);
  }
  return rest;
}

fs::path real_compiler(const std::string& name) {
  for (const fs::path& program : programs_on_path(name)) {
    if (program.parent_path().parent_path().filename() != wrappers_folder().filename()) return program;
  }
  throw Error("found no {} on PATH", name);
}

}  // namespace

std::map<std::string, std::string> build_environment(bool instrument, int capability) {
  std::map<std::string, std::string> environment;
  environment["PATH"] = process::prepended(wrappers_folder() / (instrument ? "cpu" : "gpu"), "PATH");
  if (instrument) environment.insert({{"CC", "cc"}, {"CXX", "c++"}});
  // The build may run what it has made, as its tests do.
  environment["LD_LIBRARY_PATH"] = process::prepended(library_folder(), "LD_LIBRARY_PATH");
  if (!find_tool(Tool::nvcc)) return environment;

  environment["PATH"] += ":" + (cuda_root() / "bin").string();
  environment["LD_AUDIT"] = process::prepended(library_folder() / "shims/libstridescope-nvcc-redirect.so", "LD_AUDIT");
  // CMake remembers the wrapper, so its later builds need no `stridescope build`.
  environment[kNvccWrapperVariable] = environment["CUDACXX"] = wrappers_folder() / "cuda/nvcc";
  environment[kCapabilityVariable] = std::to_string(capability);
  return environment;
}

process::Command wrapped_command(const fs::path& wrapper, Words arguments) {
  const std::string name = wrapper.filename();
  process::Command command;
  if (name == "nvcc") {
    command.arguments = nvcc_command(std::move(arguments));
    command.environment[kNvccWrapperVariable] = "";
    return command;
  }
  if (links(arguments)) arguments = with_our_cudart(std::move(arguments));
  const bool instrument = fs::canonical(wrapper).parent_path().filename() == "cpu";
  command.arguments =
      instrument ? instrumenting_command(name, std::move(arguments)) : Words{real_compiler(name)} + arguments;
  // A launcher such as ccache looks the compiler up again, and must not come back here.
  command.environment["PATH"] = path_without_wrappers();
  return command;
}

}  // namespace stridescope::toolchain
