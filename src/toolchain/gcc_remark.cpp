#include "toolchain/gcc_remark.hpp"

#include <algorithm>
#include <filesystem>

#include "support/process.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/sources.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {

std::string remark_if_gcc_accepts(const std::vector<std::string>& arguments) {
  const std::vector<std::filesystem::path> compilers = programs_on_path("gcc");
  const auto gcc = std::ranges::find_if(compilers, [](const std::filesystem::path& path) {
    return !path.string().starts_with(library_folder().string());
  });
  const auto is_source = [](const std::string& word) { return language_of(word).has_value(); };
  if (gcc == compilers.end() || std::ranges::none_of(arguments, is_source)) return "";
  const auto accepts = [&](const std::filesystem::path& compiler) {
    process::Command command{{compiler, "-fsyntax-only", "-w"}};
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    return process::run(command).status == 0;
  };
  // A link that fails is no fault of clang's.
  if (!accepts(*gcc) || accepts(require_tool(Tool::clang).path)) return "";
  return "GCC accepts this code, but stridescope compiles with clang, which does not. Avoid what only GCC has, or "
         "build the program with gcc -g yourself: `stridescope run ./program` then gives its time by function, without "
         "the "
         "cache model.";
}

}  // namespace stridescope::toolchain
