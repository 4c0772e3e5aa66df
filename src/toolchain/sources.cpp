#include "toolchain/sources.hpp"

#include <algorithm>
#include <cstdlib>

#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::toolchain {
namespace {

// CUDA 13 compiles for nothing older, though posted command lines often ask for it.
constexpr int kOldestArchitecture = 75;

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool names_architectures(std::string_view flag) {
  return is_any(flag, {"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"});
}

bool is_ours_to_choose(std::string_view flag) { return is_any(flag, {"-o", "--output-file", "-cudart", "--cudart"}); }

// Flags whose value is the next word, and might pass for a file or another flag.
bool takes_value(std::string_view flag) {
  return is_any(flag, {"-include", "--pre-include", "-D", "-I", "-L", "-x", "-Xcompiler", "-Xlinker", "-Xptxas",
                       "-Xclang", "--compiler-options", "--linker-options", "--ptxas-options", "-mllvm"});
}

bool is_library(const std::string& word) {
  if (word.starts_with('-')) return word.starts_with("-l") && word != "-lineinfo";
  return word.ends_with(".o") || word.ends_with(".a") || word.ends_with(".so") || word.find(".so.") != word.npos;
}

std::string architecture_in(std::string_view value) {
  const std::size_t start = value.find('_');
  if (start == value.npos) return "";
  value.remove_prefix(start + 1);
  return std::string(value.substr(0, value.find_first_not_of("0123456789af")));
}

}  // namespace

std::optional<Language> language_of(const std::string& file) {
  const std::string ending = std::filesystem::path(file).extension();
  if (ending == ".c") return Language::c;
  if (lower_case(ending) == ".cu") return Language::cuda;
  if (is_any(lower_case(ending), {".c", ".cc", ".cpp", ".cxx", ".c++"})) return Language::cxx;
  return std::nullopt;
}

Words take_architectures(Words& words) {
  Words named, rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    if (!names_architectures(words[i].substr(0, equals))) {
      rest.push_back(words[i]);
    } else if (equals != std::string::npos || ++i < words.size()) {
      named.push_back(architecture_in(words[i]));
    }
  }
  words = std::move(rest);
  return named;
}

std::string choose_architecture(const Words& named, int capability) {
  std::pair<int, std::string> best(0, std::to_string(capability));
  for (const std::string& architecture : named) {
    const int number = std::atoi(architecture.c_str());
    if (number >= kOldestArchitecture && number <= capability) best = std::max(best, {number, architecture});
  }
  return best.second;
}

Sources::Sources(Words words) : architectures(take_architectures(words)) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string flag = word.substr(0, word.find('='));
    const auto value = [&] { return flag != word ? word.substr(flag.size() + 1) : ++i < words.size() ? words[i] : ""; };
    if (is_ours_to_choose(flag)) {
      value();
    } else if (is_any(word, {"-c", "-S", "-E", "-ptx", "-cubin", "-shared"})) {
      throw Error("{} makes no program that could run; leave it out, or use `stridescope build`", word);
    } else if (word == "-static") {
      continue;  // The runtimes are shared libraries.
    } else if (takes_value(word)) {
      flags.insert(flags.end(), {word, value()});
      if (word == "-x" && flags.back() == "cu") kind = ProgramKind::cuda;
    } else if (is_library(word)) {
      libraries.push_back(word == "-l" ? word + value() : word);
    } else {
      (!word.starts_with('-') && language_of(word) ? files : flags).push_back(word);
    }
  }
  const auto is_cuda = [](const std::string& file) { return language_of(file) == Language::cuda; };
  const auto links = [&](std::string_view library) { return std::ranges::count(libraries, library) > 0; };
  constexpr std::string_view kOfCuda[] = {"-lcuda", "-lcudart", "-lcublas", "-lcublasLt", "-lcufft", "-lcurand"};
  if (std::ranges::any_of(files, is_cuda) || std::ranges::any_of(kOfCuda, links)) kind = ProgramKind::cuda;
  if (kind == ProgramKind::cpu && links("-lOpenCL")) kind = ProgramKind::opencl;
}

bool Sources::has_flag(std::initializer_list<std::string_view> prefixes) const {
  for (std::size_t i = 0; i < flags.size(); i += takes_value(flags[i]) ? 2 : 1) {
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return flags[i].starts_with(prefix); }))
      return true;
  }
  return false;
}

}  // namespace stridescope::toolchain
