#include "frontends/cuda/python/script_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/python/embedded_source.hpp"
#include "frontends/cuda/python/interpreter.hpp"
#include "runtime/queues/queue.hpp"
#include "support/files.hpp"
#include "support/names.hpp"
#include "support/text.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda::python {
namespace {

namespace fs = std::filesystem;

// What stands for the lines of one compiled text. A line without a place goes to the script's calling line.
struct Places {
  SourceLine place_of(const SourceLine& where) const {
    const auto index = static_cast<std::size_t>(where.line - 1);
    return index < lines.size() ? lines[index] : SourceLine();
  }

  std::vector<SourceLine> lines;
  bool is_generated = false;
  bool is_template = false;  // Known for one of a library's own, so no line without a place is the user's.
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
    SourceLine place = file->second.place_of(where);
    if (place.line == 0) place = script_line();
    if (place.line != 0) where = place;
  }

  bool is_librarys(const SourceLine& where) const {
    const auto file = files.find(where.file);
    return file != files.end() && file->second.is_template && file->second.place_of(where).line == 0;
  }

  // Libraries rely on lanes that run in step, and on stale values that their algorithms allow.
  void drop_librarys_races(profile::Profile& part) const {
    const auto is_theirs = [&](const profile::Fault& fault) {
      return fault.rule() == profile::Rule::data_race && is_librarys(fault.where) &&
             std::ranges::all_of(fault.related, std::bind_front(&ScriptLines::is_librarys, this));
    };
    if (std::erase_if(part.faults, is_theirs) > 0)
      part.notes.emplace_back("Races within code that CuPy or torch.compile wrote are left out.");
  }

  // A configuration that has a fault stays known by its name.
  static void drop_figures(profile::Profile& part) {
    if (part.faults.empty()) part.kernels.clear();
    for (profile::Kernel& kernel : part.kernels)
      kernel = {.name = kernel.name, .symbol = kernel.symbol, .where = kernel.where};
    part.launches.clear();
    part.trials.clear();
    part.library_calls.clear();
    part.timeline.reset();
  }

  void edit(profile::Profile& part) const {
    drop_librarys_races(part);
    if (tuning) drop_figures(part);
    for (profile::Kernel& kernel : part.kernels) {
      if (const auto known = languages.find(kernel.symbol); known != languages.end())
        std::tie(kernel.language, kernel.configuration) = known->second;
      // The loops and accesses of Numba's guvectorize are the user's.
      const auto file = files.find(kernel.where.file);
      if (file != files.end() && file->second.is_generated && !kernel.name.starts_with("__gufunc_"))
        kernel.language = profile::Language::generated;
      move(kernel.where);
      for (profile::Line& line : kernel.lines) move(line.where);
    }
    for (profile::Fault& fault : part.faults) {
      move(fault.where);
      for (SourceLine& related : fault.related) move(related);
    }
    for (profile::Trial& trial : part.trials) {
      for (profile::Change& change : trial.changes) {
        move(change.where);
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

struct Entry {
  std::string symbol, name;  // The name has no scope and no template arguments.
  std::size_t parameters = 0;
};

std::vector<Entry> entries_of(std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<Entry> entries;
  for (std::size_t at = ptx.find(kEntry); at != std::string_view::npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    const std::string_view header = ptx.substr(at, ptx.find(')', at) - at);
    const std::string symbol(trim(header.substr(0, header.find('(')))), name = short_name(symbol);
    const std::string plain = name.substr(0, name.find('<'));
    entries.push_back({symbol, plain.substr(plain.rfind(':') + 1), split(header, ',').size()});
  }
  return entries;
}

// CuPy passes the array "x" as "_raw_x", and calls those of its own operations "in0", "out0" and so on.
std::string users_name(std::string_view parameter) {
  constexpr std::string_view kPrefix = "_raw_";
  if (!parameter.starts_with(kPrefix)) return std::string(parameter);
  parameter.remove_prefix(kPrefix.size());
  const std::string_view stem = parameter.substr(0, parameter.size() - 1);
  const bool is_numbered =
      (stem == "in" || stem == "out") && std::isdigit(static_cast<unsigned char>(parameter.back())) != 0;
  return is_numbered ? fmt::format("{}put {}", stem, parameter.back() - '0' + 1) : std::string(parameter);
}

void add_parameter_names(runtime::ModuleSource& source, const std::vector<Entry>& entries, std::string_view text) {
  for (const Entry& entry : entries) {
    std::vector<std::string> names = parameter_names_in(text, entry.name, entry.parameters);
    std::ranges::transform(names, names.begin(), users_name);
    if (!names.empty()) source.parameter_names.try_emplace(entry.symbol, std::move(names));
  }
}

bool names_any(const std::map<std::string, std::string>& texts, const std::vector<Entry>& entries) {
  return std::ranges::any_of(texts, [&](const auto& file) {
    return std::ranges::any_of(entries,
                               [&](const Entry& entry) { return file.second.find(entry.name) != std::string::npos; });
  });
}

// Numba writes its reductions in modules of its own, and its ufuncs in a string.
bool is_numbas(std::string_view file) {
  return file.ends_with("<string>") || (is_package_file(file) && file.find("/numba/cuda/") != std::string_view::npos);
}

// torch.compile writes kernels of its own, and copies of the script's Triton kernels.
Places places_of_compiled(std::string_view text) {
  Places places;
  if (text.find(".user_autotune(") != std::string_view::npos) places.lines = find_embedded_lines(text, users_texts());
  places.is_generated = places.is_template = std::ranges::none_of(places.lines, &SourceLine::line);
  return places;
}

// Nothing for a text that is the user's but that no file holds, which the report shows as it is.
std::optional<Places> places_of(const std::string& file, std::string_view text, const std::vector<Entry>& entries) {
  if (file.ends_with(".py")) return places_of_compiled(text);
  const std::map<std::string, std::string> texts = users_texts();
  Places places{find_embedded_lines(text, texts)};
  const bool is_found = std::ranges::any_of(places.lines, &SourceLine::line);
  places.is_template = text.find("<cupy/carray.cuh>") != std::string_view::npos;
  const bool is_in_pycuda = text.find("<pycuda-complex.hpp>") != std::string_view::npos;
  // A script asks for its own kernels by name.
  const bool is_unknown = !texts.empty() && !names_any(texts, entries);
  places.is_generated = places.is_template || (!is_found && (is_in_pycuda || is_unknown));
  if (is_found || places.is_generated) return places;
  return std::nullopt;
}

}  // namespace

void find_script_lines(runtime::ModuleSource& source) {
  if (!is_running()) return;
  for (std::string& ptx : source.ptx) {
    const std::vector<Entry> entries = entries_of(ptx);
    for (const auto& [file, text] : source.sources) add_parameter_names(source, entries, text);
    for (const std::string& file : toolchain::files_named_in(ptx)) {
      if (is_numbas(file)) singleton<ScriptLines>().files[file] = {.is_generated = true};
      const auto given = source.sources.find(file);
      if (given == source.sources.end() && !is_in_library_cache(file)) continue;
      const std::string text = given == source.sources.end() ? try_read_file(file).value_or("") : given->second;
      if (given == source.sources.end()) add_parameter_names(source, entries, text);
      const std::string name = own_name(file, text);
      if (name != file) {
        ptx = replace_all(ptx, '"' + file + '"', '"' + name + '"');
        source.sources.erase(file);
        source.sources[name] = text;
      }
      if (std::optional<Places> places = places_of(name, text, entries))
        singleton<ScriptLines>().files[name] = *std::move(places);
    }
  }
}

void set_language(const std::string& symbol, profile::Language language, std::string configuration) {
  singleton<ScriptLines>().languages[symbol] = {language, std::move(configuration)};
}

void set_tuning(bool tuning) {
  runtime::complete_record();  // The timeline so far belongs to the other side.
  singleton<ScriptLines>().tuning = tuning;
  Context::get().pause_replays(tuning);
}

}  // namespace stridescope::cuda::python
