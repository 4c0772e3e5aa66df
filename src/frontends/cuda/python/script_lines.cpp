#include "frontends/cuda/python/script_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/python/embedded_source.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "support/files.hpp"
#include "support/names.hpp"
#include "support/text.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda::python {
namespace {

namespace fs = std::filesystem;

// What stands for the lines of one compiled text. A line without a place goes to the script's calling line.
struct Places {
  std::vector<SourceLine> lines;
  bool is_generated = false;
};

class ScriptLines {
 public:
  ScriptLines() {
    Context::get().edit_records([this](profile::Profile& part) { edit(part); });
  }

  std::map<std::string, Places> files;
  std::map<std::string, std::size_t> texts_by_name;  // How many different ones have had each.
  std::map<std::pair<std::string, std::string>, std::string> own_names;
  std::map<std::string, std::pair<profile::Language, std::string>> languages;  // By symbol, with the configuration.
  bool tuning = false;

 private:
  void move(SourceLine& where) const {
    const auto file = files.find(where.file);
    if (file == files.end()) return;
    const auto index = static_cast<std::size_t>(where.line - 1);
    const bool is_placed = index < file->second.lines.size() && file->second.lines[index].line != 0;
    if (const SourceLine place = is_placed ? file->second.lines[index] : script_line(); place.line != 0) where = place;
  }

  // CuPy passes the array "in1" as the struct "_raw_in1".
  void move(SourceLine& where, std::string& array) const {
    if (const auto file = files.find(where.file); file != files.end() && file->second.is_generated) {
      constexpr std::string_view kPrefix = "_raw_";
      if (array.starts_with(kPrefix)) array = array.substr(kPrefix.size(), array.find_first_of(" .") - kPrefix.size());
    }
    move(where);
  }

  void edit(profile::Profile& part) const {
    if (tuning) {
      part.kernels.clear();
      part.launches.clear();
      part.trials.clear();
      part.library_calls.clear();
    }
    for (profile::Kernel& kernel : part.kernels) {
      if (const auto known = languages.find(kernel.symbol); known != languages.end())
        std::tie(kernel.language, kernel.configuration) = known->second;
      if (const auto file = files.find(kernel.where.file); file != files.end() && file->second.is_generated)
        kernel.language = profile::Language::generated;
      move(kernel.where);
      for (profile::Line& line : kernel.lines) move(line.where, line.array);
    }
    for (profile::Fault& fault : part.faults) {
      move(fault.where, fault.array);
      for (SourceLine& related : fault.related) move(related);
    }
    for (profile::Trial& trial : part.trials) {
      for (profile::Change& change : trial.changes) {
        move(change.where, change.array);
        for (SourceLine& related : change.related) move(related);
      }
    }
  }
};

// The user's modules, and the CUDA files beside them that they may have read.
std::map<std::string, std::string> users_texts() {
  std::set<fs::path> paths, folders;
  for (const std::string& file : script_files()) folders.insert(paths.emplace(file).first->parent_path());
  for (const fs::path& folder : folders) {
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
      if (entry.path().extension() == ".cu" || entry.path().extension() == ".cuh") paths.insert(entry.path());
    }
  }
  std::map<std::string, std::string> texts;
  for (const fs::path& path : paths) texts[path] = try_read_file(path).value_or("");
  return texts;
}

// Libraries give every text the same name, so the second and later ones get a number.
std::string own_name(const std::string& file, const std::string& text) {
  auto& known = singleton<ScriptLines>();
  const auto [entry, is_new] = known.own_names.try_emplace({file, text}, file);
  if (const std::size_t number = is_new ? ++known.texts_by_name[file] : 0; number > 1) {
    const fs::path path(file);
    entry->second =
        path.parent_path() / fmt::format("{}-{}{}", path.stem().string(), number, path.extension().string());
  }
  return entry->second;
}

// Nothing for a text that is the user's but that no file holds, which the report shows as it is.
std::optional<Places> places_of(const std::string& file, std::string_view text) {
  if (file.ends_with(".py")) return Places{.is_generated = true};  // What torch.compile wrote.
  const auto includes = [&](std::string_view header) { return text.find(header) != std::string_view::npos; };
  Places places{find_embedded_lines(text, users_texts()), includes("<cupy/carray.cuh>")};
  const bool is_found = std::ranges::any_of(places.lines, &SourceLine::line);
  places.is_generated |= !is_found && includes("<pycuda-complex.hpp>");
  if (is_found || places.is_generated) return places;
  return std::nullopt;
}

void add_parameter_names(runtime::ModuleSource& source, std::string_view ptx, std::string_view text) {
  constexpr std::string_view kEntry = ".entry ";
  for (std::size_t at = ptx.find(kEntry); at != std::string_view::npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    const std::string_view header = ptx.substr(at, ptx.find(')', at) - at);
    const std::string symbol(trim(header.substr(0, header.find('(')))), name = short_name(symbol);
    const std::string_view plain = std::string_view(name).substr(0, name.find('<'));
    std::vector<std::string> names =
        parameter_names_in(text, plain.substr(plain.rfind(':') + 1), split(header, ',').size());
    if (!names.empty()) source.parameter_names.try_emplace(symbol, std::move(names));
  }
}

}  // namespace

void find_script_lines(runtime::ModuleSource& source) {
  if (!is_running()) return;
  for (std::string& ptx : source.ptx) {
    for (const std::string& file : toolchain::files_named_in(ptx)) {
      const auto given = source.sources.find(file);
      if (given == source.sources.end() && !is_in_library_cache(file)) continue;
      const std::string text = given == source.sources.end() ? try_read_file(file).value_or("") : given->second;
      const std::string name = own_name(file, text);
      if (name != file) {
        ptx = replace_all(ptx, '"' + file + '"', '"' + name + '"');
        source.sources.erase(file);
        source.sources[name] = text;
      }
      add_parameter_names(source, ptx, text);
      if (std::optional<Places> places = places_of(name, text))
        singleton<ScriptLines>().files[name] = *std::move(places);
    }
  }
}

void set_language(const std::string& symbol, profile::Language language, std::string configuration) {
  singleton<ScriptLines>().languages[symbol] = {language, std::move(configuration)};
}

void set_tuning(bool tuning) {
  singleton<ScriptLines>().tuning = tuning;
  Context::get().pause_replays(tuning);
}

}  // namespace stridescope::cuda::python
