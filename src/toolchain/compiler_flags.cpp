#include "toolchain/compiler_flags.hpp"

#include <fmt/core.h>

#include <cctype>
#include <utility>

#include "support/files.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words with_options_files(const Words& flags, const std::filesystem::path& folder) {
  Words words;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    const bool is_named_next = (*word == "--options-file" || *word == "-optf") && word + 1 != flags.end();
    if (!is_named_next && !word->starts_with('@') && !word->starts_with("--options-file=")) {
      words.push_back(*word);
      continue;
    }
    const std::string name = is_named_next ? *++word : word->substr(word->find_first_of("@=") + 1);
    char quote = 0;
    bool is_escaped = false;
    Words read(1);
    for (const char c : try_read_file(folder / name).value_or("")) {
      if (std::exchange(is_escaped, false)) {
        read.back() += c;
      } else if (c == '\\') {
        is_escaped = true;
      } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
        quote = quote != 0 ? '\0' : c;
      } else if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
        read.emplace_back();
      } else {
        read.back() += c;
      }
    }
    std::erase(read, "");
    words = std::move(words) + read;
  }
  return words;
}

Words lenient_flags() {
  Words flags;
  for (const char* warning :
       {"implicit-int", "implicit-function-declaration", "int-conversion", "incompatible-function-pointer-types",
        "return-mismatch", "register", "c++11-narrowing", "reserved-user-defined-literal"}) {
    flags.push_back(fmt::format("-Wno-error={}", warning));
  }
  return flags;
}

Words instrumenting_flags() {
  // Arrays get their names from full debug information. Link-time optimisation would run after the pass.
  return {"-fpass-plugin=" + (library_folder() / "stridescope-cpu-pass.so").string(),
          "-g",
          "-fno-lto",
          "-D__STRIDESCOPE__",
          "-isystem",
          data_folder() / "include"};
}

Words instrumented_link_flags() {
  return {"-fno-lto",       "-Xlinker", library_folder() / "libstridescope-cpu.so", "-Xlinker", "-rpath", "-Xlinker",
          library_folder(), "-pthread"};
}

Words ptx_flags(const std::string& architecture) {
  return {"-gencode", fmt::format("arch=compute_{0},code=compute_{0}", architecture)};
}

Words cuda_legacy_flags() {
  return {"-include", data_folder() / "include/cuda_legacy.h", "-isystem", data_folder() / "include"};
}

std::filesystem::path cuda_link_folder() {
  return library_folder() / fmt::format("link/cuda{}", require_tool(Tool::nvcc).major);
}

}  // namespace stridescope::toolchain
