#include "cli/outputs.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "cli/gate.hpp"
#include "profile/json.hpp"
#include "report/callgrind.hpp"
#include "report/html/page.hpp"
#include "report/sarif.hpp"
#include "report/terminal.hpp"
#include "report/timeline.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kBytesExamined = 4096;

std::string start_of(const fs::path& path) {
  std::string start(kBytesExamined, '\0');
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  start.resize(fs::is_regular_file(path) ? std::max<ssize_t>(0, read(file.get(), start.data(), start.size())) : 0);
  return start;
}

// What would be lost, as in `run --html a.cu b.cu`, where the file's name was forgotten. Empty for a file that is new,
// or that may be an earlier report.
std::string_view precious_content(const fs::path& path) {
  constexpr std::array kSourceEndings = {".h",    ".hh",   ".hpp",  ".hxx",  ".h++", ".cuh", ".inc", ".inl",
                                         ".ipp",  ".tpp",  ".tcc",  ".cl",   ".ptx", ".py",  ".s",   ".glsl",
                                         ".hlsl", ".vert", ".frag", ".comp", ".spv", ".sh",  ".toml"};
  std::error_code missing;
  for (const fs::path& name : {path, fs::canonical(path, missing)}) {
    const std::string ending = lower_case(name.extension().string());
    if (toolchain::language_of(name) || std::ranges::count(kSourceEndings, ending) > 0) return "a source file";
  }
  const std::string start = start_of(path);
  if (start.starts_with("\177ELF") || start.starts_with("!<arch>") || start.starts_with("#!")) return "a program";
  if (start.find('\0') != start.npos) return "a binary file";
  for (const std::string_view line : split_lines(start)) {
    // A header need have no ending.
    for (const char* directive : {"#include", "#define", "#pragma", "#ifndef"}) {
      if (!start.starts_with('<') && line.starts_with(directive)) return "a source file";
    }
  }
  return "";
}

bool holds_profile(const fs::path& path) {
  const std::string start = start_of(path).substr(0, 20);
  return start.starts_with('{') && start.find("\"format\"") != start.npos;
}

// Text that goes to a file or a pipe is not wrapped, so that it can be searched.
std::size_t width_of(std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return SIZE_MAX;
  return std::clamp<std::size_t>(size.ws_col, 40, 120);
}

bool shows_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) && !(no_colour && *no_colour) && terminal && std::strcmp(terminal, "dumb") != 0;
}

}  // namespace

void check_output(std::string_view option, const std::string& name) {
  if (name.empty() || name == "-") return;
  const fs::path path = name;
  if (fs::is_directory(path)) throw Error("{} {}: that is a folder", option, name);
  if (fs::exists(path) && (!fs::is_regular_file(path) || path.parent_path() == "/dev")) return;
  if (const std::string_view content = precious_content(path); !content.empty()) {
    throw Error("{0} {1} would overwrite {2}; name the file to write after {0}", option, name, content);
  }
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) {
    throw Error("cannot write {}: {}", name, std::strerror(errno));
  }
}

void write_output(const std::string& path, std::string_view bytes) {
  if (path != "-") return write_file(path, bytes);
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) throw Error("cannot write to stdout");
}

profile::Severity parse_fail_on(const std::string& word) {
  if (word != "error" && word != "warning") throw Error("--fail-on takes error or warning, and not `{}`", word);
  return word == "error" ? profile::Severity::error : profile::Severity::warning;
}

void Outputs::add_options(Syntax& syntax) {
  syntax.options.insert(
      syntax.options.end(),
      {
          {"--json", &json_, "FILE", "Write the profile"},
          {"--html", &html_, "FILE", "Write a self-contained page, with pictures and the annotated source"},
          {"--sarif", &sarif_, "FILE", "Write the findings as SARIF 2.1.0"},
          {"--callgrind", &callgrind_, "FILE", "Write the CPU's times, callers and counts for KCachegrind"},
          {"--trace", &trace_, "FILE", "Write the modelled timeline, for Perfetto"},
          {"--fail-on", &fail_on_, "error|warning", "Exit 1 if there is a finding this severe"},
          {"--all", &all_, "", "Print every kernel, finding and line"},
      });
}

void Outputs::check() const {
  if (!fail_on_.empty()) parse_fail_on(fail_on_);
  std::set<fs::path> files;
  for (const auto& [option, path] : {std::pair{"--json", json_},
                                     {"--html", html_},
                                     {"--sarif", sarif_},
                                     {"--callgrind", callgrind_},
                                     {"--trace", trace_}}) {
    check_output(option, path);
    if (!path.empty() && path != "/dev/null" && !files.insert(fs::absolute(path).lexically_normal()).second) {
      throw Error("{} {}: another output goes to the same file", option, path);
    }
    if (path != json_ && path.ends_with(".json") && holds_profile(path)) {
      throw Error("{0} {1} would overwrite a profile; name the file to write after {0}", option, path);
    }
  }
}

void Outputs::check_against(const std::function<std::vector<std::string>()>& included_files) const {
  for (const fs::path path : {json_, html_, sarif_, callgrind_, trace_}) {
    const fs::path ending = path.extension();
    if (!fs::is_regular_file(path) || ending == ".json" || ending == ".html" || ending == ".sarif") continue;
    for (const std::string& file : included_files()) {
      if (std::error_code missing; fs::equivalent(file, path, missing))
        throw Error("an output would overwrite {}, which the program includes", path.string());
    }
  }
}

void Outputs::write(const profile::Profile& profile, std::FILE* terminal) const {
  std::string failures;
  const auto write_to = [&](const std::string& path, std::string (*render)(const profile::Profile&)) {
    try {
      if (!path.empty()) write_output(path, render(profile));
    } catch (const Error& error) {
      failures += (failures.empty() ? "" : "; ") + std::string(error.what());
    }
  };
  write_to(json_, profile::to_json);
  write_to(html_, report::to_html);
  write_to(sarif_, report::to_sarif);
  write_to(callgrind_, report::to_callgrind);
  write_to(trace_, report::to_trace);
  if (callgrind_ == "-" || trace_ == "-") terminal = stderr;
  if (json_ == "-" || html_ == "-" || sarif_ == "-") terminal = stderr;
  std::fputs(report::to_terminal(profile, {shows_colour(terminal), width_of(terminal), all_}).c_str(), terminal);
  if (!failures.empty()) throw Error("{}", failures);
}

int Outputs::status(const profile::Profile& profile) const {
  return fail_on_.empty() ? 0 : gate_status(profile, parse_fail_on(fail_on_));
}

}  // namespace stridescope::cli
