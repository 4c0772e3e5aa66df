#include "source/units.hpp"

#include <algorithm>

#include "source/wire.hpp"
#include "support/elf.hpp"
#include "support/files.hpp"
#include "support/library_files.hpp"
#include "toolchain/traced_run.hpp"

namespace stridescope::source {
namespace fs = std::filesystem;
namespace {

using toolchain::Words;

// The linker joins sections of one name, and `strip` removes those of debug information.
constexpr const char* kSection = ".debug_stridescope";
constexpr std::string_view kFormat = "units 1\n";
constexpr std::size_t kMostTextKept = 4 << 20;

bool has_any(const Words& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

// The flags without those that say what to make of the sources, and where to put it.
Words without_outputs(const Words& given) {
  Words kept;
  for (auto word = given.begin(); word != given.end(); ++word) {
    if (has_any({*word}, {"-MF", "-MT", "-MQ", "--dependency-output"}) && word + 1 != given.end()) {
      ++word;
    } else if (!has_any({*word}, {"-c", "--compile", "-shared", "-MD", "-MMD", "-MP", "--keep", "-keep"})) {
      kept.push_back(*word == "-dc" || *word == "--device-c" ? "-rdc=true" : *word);
    }
  }
  return kept;
}

fs::path output_of(const Words& given, const std::string& source) {
  for (auto word = given.begin(); word != given.end(); ++word) {
    if ((*word == "-o" || *word == "--output-file") && word + 1 != given.end()) return word[1];
    if (word->starts_with("-o=") || word->starts_with("--output-file=")) return word->substr(word->find('=') + 1);
  }
  return has_any(given, {"-c", "--compile", "-dc", "--device-c"}) ? fs::path(source).filename().replace_extension(".o")
                                                                  : "a.out";
}

std::map<std::string, std::string> users_texts(const std::vector<toolchain::Input>& inputs) {
  std::map<std::string, std::string> texts;
  std::size_t bytes = 0;
  for (const auto& [path, use] : inputs) {
    const std::string ending = fs::path(path).extension();
    const bool is_code =
        toolchain::language_of(path) || ending.starts_with(".h") || ending.starts_with(".in") || ending == ".cuh";
    if (use != toolchain::FileUse::read || !is_code || is_library_file(path)) continue;
    std::string text = try_read_file(path).value_or("");
    if ((bytes += text.size()) > kMostTextKept) return {};
    texts[fs::absolute(path).lexically_normal()] = std::move(text);
  }
  return texts;
}

void record(const Unit& unit, const fs::path& output, const fs::path& scratch) {
  if (!fs::is_regular_file(output) || !elf_section(output, ".text")) return;
  const std::optional<std::string> linked_in = elf_section(output, kSection);
  write_file(scratch / "units", linked_in.value_or("") + std::string(kFormat) + wire::encode(unit));
  process::run({{"objcopy", linked_in ? "--update-section" : "--add-section",
                 fmt::format("{}={}", kSection, (scratch / "units").string()), fs::absolute(output)}});
}

}  // namespace

std::vector<Unit> units_of(const toolchain::Sources& sources) {
  Words flags = sources.flags;
  for (const std::string& architecture : sources.architectures) flags.push_back("-arch=sm_" + architecture);
  std::vector<Unit> units;
  for (const std::string& file : sources.files)
    units.push_back({fs::absolute(file).lexically_normal(), fs::current_path(), flags});
  return units;
}

std::vector<Unit> units_recorded_in(const fs::path& binary) {
  const std::string section = elf_section(binary, kSection).value_or("");
  std::vector<Unit> units;
  for (std::string_view rest = section; rest.starts_with(kFormat);) {
    rest.remove_prefix(kFormat.size());
    units.push_back(wire::take<Unit>(rest));
  }
  return units;
}

int compile_and_record(const process::Command& compiler, const Words& given) {
  if (has_any(given, {"-S", "-E", "-M", "-MM", "-ptx", "-cubin", "-fsyntax-only"})) process::become(compiler);
  std::vector<Unit> units = units_of(toolchain::Sources(without_outputs(given)));
  if (units.empty()) process::become(compiler);

  const TemporaryFolder scratch;
  const toolchain::Trace trace(scratch.path());
  const auto start = fs::last_write_time(scratch.path());
  const bool keeps_texts = fs::path(compiler.arguments.front()).filename() == "nvcc";
  const int status = process::wait_for(process::start(keeps_texts ? trace.around(compiler) : compiler)).status;
  if (status != 0) return status;
  for (Unit& unit : units) {
    // Some flag that is not known here may have sent the output elsewhere.
    std::error_code missing;
    if (fs::last_write_time(output_of(given, unit.file), missing) < start) continue;
    unit.texts = users_texts(trace.inputs());
    record(unit, output_of(given, unit.file), scratch.path());
  }
  return 0;
}

}  // namespace stridescope::source
