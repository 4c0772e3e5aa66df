#include "toolchain/bool_complement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kDiagnostic = ": warning: bitwise negation of a boolean expression";

// Takes ":12" off the end of a diagnostic's place.
int take_number(std::string_view& place) {
  const std::size_t colon = place.rfind(':');
  int number = 0;
  if (colon == std::string_view::npos) return 0;
  std::from_chars(place.data() + colon + 1, place.data() + place.size(), number);
  place = place.substr(0, colon);
  return number;
}

// The flags that decide what the preprocessor sees, each as one word. nvcc's others mean nothing to clang.
Words preprocessor_flags(const Words& flags) {
  Words kept;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string& flag = flags[i];
    const bool has_next = i + 1 < flags.size();
    if ((flag == "-I" || flag == "-D" || flag == "-U" || flag == "-isystem" || flag == "-include") && has_next) {
      kept.push_back(flag + flags[++i]);
    } else if ((flag == "-std" || flag == "--std") && has_next) {
      kept.push_back("-std=" + flags[++i]);
    } else if (flag.starts_with("-I") || flag.starts_with("-D") || flag.starts_with("-U") ||
               flag.starts_with("-std=") || flag.starts_with("--std=")) {
      kept.push_back(flag);
    }
  }
  return kept;
}

// Whether a ~ can have a bool after it. Masks such as ~0U and ~31, and destructors, are most of them.
bool has_complement(std::string_view line) {
  line = line.substr(0, line.find("//"));
  for (std::size_t at = line.find('~'); at != std::string_view::npos; at = line.find('~', at + 1)) {
    const std::string_view operand = trim(line.substr(at + 1));
    const bool is_number = !operand.empty() && std::isdigit(static_cast<unsigned char>(operand[0])) != 0;
    const bool is_destructor = line.substr(0, at).ends_with("::") ||
                               (trim(line.substr(0, at)).empty() && operand.find("() {") != std::string_view::npos);
    if (!is_number && !is_destructor) return true;
  }
  return false;
}

bool holds_complement(const fs::path& file, const Words& flags, std::set<fs::path>& seen) {
  std::error_code missing;
  const std::optional<std::string> text =
      seen.insert(fs::canonical(file, missing)).second ? try_read_file(file) : std::nullopt;
  if (!text) return false;
  for (const std::string_view line : split_lines(*text)) {
    if (has_complement(line)) return true;
    const std::size_t open = line.find_first_of("\"<", line.find("include", line.find('#')));
    if (open == std::string_view::npos) continue;
    const std::string_view name = line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1);
    if (holds_complement(file.parent_path() / name, flags, seen)) return true;
    for (const std::string& flag : flags) {
      if (flag.starts_with("-I") && holds_complement(fs::path(flag.substr(2)) / name, flags, seen)) return true;
    }
  }
  return false;
}

// The device's pass, which also parses the host's functions.
std::string diagnose(const InstalledTool& clang, const std::string& file, const Words& flags) {
  const fs::path cuda = cuda_root();
  const Words command = Words{clang.path,
                              "-x",
                              "cuda",
                              "--cuda-device-only",
                              "--cuda-gpu-arch=sm_90",
                              "-fsyntax-only",
                              "-Wno-everything",
                              "-Wbool-operation",
                              "-ferror-limit=0",
                              "-fno-caret-diagnostics",
                              "-fno-color-diagnostics",
                              "-nocudalib",
                              "--cuda-path=" + cuda.string(),
                              "-isystem",
                              cuda / "include/cccl"} +
                        flags + Words{fs::absolute(file).lexically_normal()};
  const CacheKey key = CacheKey("bool-complement").add(clang.identity).add(command).add(fs::current_path().string());
  return cached_compilation(key, [&] {
    // clang's CUDA wrapper includes two headers that a toolkit may lack.
    const TemporaryFolder stubs;
    for (const char* name : {"texture_fetch_functions.h", "curand_mtgp32_kernel.h"})
      write_file(stubs.path() / name, "");
    const fs::path list = stubs.path() / "inputs.d";
    const process::Output output = process::run({command + Words{"-idirafter", stubs.path(), "-MMD", "-MF", list}});
    Compiled compiled{output.err, parse_dependency_file(try_read_file(list).value_or(""))};
    compiled.inputs.push_back(file);
    return compiled;
  });
}

}  // namespace

std::vector<profile::Fault> bool_complements_in(std::string_view diagnostics) {
  std::vector<profile::Fault> faults;
  for (const std::string_view line : split_lines(diagnostics)) {
    const std::size_t end = line.find(kDiagnostic);
    if (end == std::string_view::npos) continue;
    std::string_view place = line.substr(0, end);
    const int column = take_number(place), number = take_number(place);
    const SourceLine where{std::string(place), number};
    auto fault = std::ranges::find(faults, where, &profile::Fault::where);
    if (fault == faults.end()) fault = faults.insert(fault, {.details = profile::BoolComplement{}, .where = where});
    if (line.find("always evaluates", end) == std::string_view::npos) continue;
    std::vector<double>& columns = std::get<profile::BoolComplement>(fault->details).always_true_columns;
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return faults;
}

profile::Profile find_bool_complements(const Sources& sources) {
  profile::Profile found;
  const Words flags = preprocessor_flags(sources.flags);
  for (const std::string& file : sources.files) {
    std::set<fs::path> seen;
    if (language_of(file) != Language::cuda || !holds_complement(file, flags, seen)) continue;
    const InstalledTool* clang = find_tool(Tool::clangxx);
    const std::string diagnostics = clang != nullptr ? diagnose(*clang, file, flags) : "";
    if (clang == nullptr || diagnostics.find("fatal error: ") != std::string::npos) {
      found.notes.push_back(fmt::format("{} was not checked for ~ on a bool, since clang {}.", file,
                                        clang == nullptr ? "is not installed" : "cannot read it"));
    }
    for (profile::Fault& fault : bool_complements_in(diagnostics)) {
      fault.where.file = fs::absolute(fault.where.file).lexically_normal();
      found.faults.push_back(std::move(fault));
    }
  }
  return found;
}

}  // namespace stridescope::toolchain
