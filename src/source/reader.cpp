#include "source/reader.hpp"

#include <algorithm>
#include <semaphore>
#include <thread>

#include "source/parse.hpp"
#include "source/units.hpp"
#include "support/library_files.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::source {
namespace fs = std::filesystem;
namespace {

std::string normal(const std::string& path) { return fs::absolute(path).lexically_normal(); }

std::string_view unqualified(std::string_view name) {
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

// The parser's process may take hundreds of megabytes.
std::optional<Facts> parse_in_turn(const Unit& unit, int capability) {
  static std::counting_semaphore<> places(std::max(1U, std::thread::hardware_concurrency()));
  places.acquire();
  const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> held(
      &places, [](auto* taken) { taken->release(); });
  return parse(unit, capability);
}

// With the include folders that projects usually have.
Unit guessed_unit(const std::string& file, bool is_device_code) {
  Unit unit{file, fs::path(file).parent_path(), {"-I.", "-Iinclude", "-I..", "-I../include", "-I../common"}};
  if (is_device_code && toolchain::language_of(file) != toolchain::Language::cuda)
    unit.flags.insert(unit.flags.end(), {"-x", "cu"});
  return unit;
}

}  // namespace

bool is_cxx_file(const std::string& file) { return !file.ends_with(".py") && !file.ends_with(".ptx"); }

std::optional<std::uint32_t> Parsed::file_number(const std::string& path) const {
  if (path.empty()) return std::nullopt;
  const std::string whole = normal(path);
  const auto found =
      std::ranges::find_if(facts.files, [&](const std::string& file) { return file == whole || file == path; });
  if (found != facts.files.end()) return found - facts.files.begin();
  // A compiler may name a file through another link.
  std::error_code missing;
  const auto same =
      std::ranges::find_if(facts.files, [&](const std::string& file) { return fs::equivalent(file, path, missing); });
  return same != facts.files.end() ? std::optional<std::uint32_t>(same - facts.files.begin()) : std::nullopt;
}

const Function* Parsed::function_at(const SourceLine& where) const {
  const std::optional<std::uint32_t> file = file_number(where.file);
  const Function* innermost = nullptr;
  for (const Function& function : facts.functions) {
    if (!function.is_instance && function.place.file == file && function.lines.holds(where.line)) innermost = &function;
  }
  return innermost;
}

const Function* Parsed::kernel_at(const SourceLine& where, std::string_view name) const {
  const std::optional<std::uint32_t> file = file_number(where.file);
  const auto found = std::ranges::find_if(facts.functions, [&](const Function& function) {
    return !function.is_instance && function.place.file == file && function.lines.holds(where.line) &&
           function.name == unqualified(name);
  });
  return found != facts.functions.end() ? &*found : nullptr;
}

bool Parsed::has_errors_in(const Function& function) const {
  return std::ranges::any_of(facts.errors, [&](const Place& error) {
    return error.file == function.place.file && function.lines.holds(error.line);
  });
}

void Reader::add_program(const std::vector<Unit>& units, bool is_whole) {
  is_whole_ = is_whole;
  for (const Unit& unit : units) {
    Entry& entry = known_.emplace_back(Entry{unit});
    if (is_cuda(unit)) start(entry);
  }
}

void Reader::add_binary(const std::string& binary) {
  const std::lock_guard lock(mutex_);
  if (binary.empty() || !binaries_.insert(binary).second) return;
  for (Unit& unit : units_recorded_in(binary)) known_.push_back({std::move(unit)});
}

std::vector<Reader::Entry*> Reader::entries(bool cuda_only) {
  const std::lock_guard lock(mutex_);
  std::vector<Entry*> chosen;
  for (Entry& entry : known_) {
    if (!cuda_only || is_cuda(entry.unit)) chosen.push_back(&entry);
  }
  return chosen;
}

void Reader::start(Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.result.valid()) return;
  entry.result = std::async(std::launch::async, [&entry, capability = capability_]() -> std::optional<Parsed> {
    std::optional<Facts> facts = entry.opencl ? parse(*entry.opencl) : parse_in_turn(entry.unit, capability);
    if (!facts) return std::nullopt;
    return Parsed{entry.unit, *std::move(facts), entry.is_guessed};
  });
}

const Parsed* Reader::finish(Entry& entry) {
  start(entry);
  const std::optional<Parsed>& result = std::shared_future(entry.result).get();
  return result ? &*result : nullptr;
}

const Parsed* Reader::parsed(const std::string& file, bool is_device_code) {
  if (file.empty() || is_library_file(file) || !is_cxx_file(file)) return nullptr;
  if (std::unique_lock lock(mutex_); made_.contains(file)) {
    Entry& made = *made_.at(file);
    lock.unlock();
    return finish(made);
  }
  const std::string path = normal(file);
  std::vector<Entry*> candidates = entries(is_device_code);
  const auto distance = [&](const Entry* entry) {
    return entry->unit.file == path ? 0 : entry->unit.texts.contains(path) ? 1 : entry->unit.texts.empty() ? 2 : 3;
  };
  std::ranges::stable_sort(candidates, {}, distance);
  // A unit's own source is included by no other.
  const bool is_header = !toolchain::language_of(file) || is_device_code;
  for (Entry* entry : candidates) {
    if (distance(entry) == 3 || (distance(entry) == 2 && !is_header)) break;
    const Parsed* unit = finish(*entry);
    if (unit != nullptr ? unit->file_number(file).has_value() : distance(entry) == 0) return unit;
  }
  return fs::is_regular_file(path) ? finish(guess({guessed_unit(path, is_device_code)})) : nullptr;
}

const Parsed* Reader::parsed(const KernelSource& kernel) {
  add_kernel(kernel);
  return parsed(kernel.where.file, true);
}

void Reader::add_kernel(const KernelSource& kernel) {
  const std::string& file = kernel.where.file;
  if (!kernel.texts.contains(file) || !is_cxx_file(file)) return add_binary(kernel.binary);
  Entry made{guessed_unit(normal(file), true)};
  for (const auto& [name, text] : kernel.texts) made.unit.texts[normal(name)] = text;
  for (const OpenclText& unit : kernel.opencl_units) {
    if (!made.opencl || unit.text.find(file) != std::string::npos) made.opencl = unit;
  }
  Entry& entry = guess(std::move(made));
  const std::lock_guard lock(mutex_);
  made_[file] = &entry;
}

Reader::Entry& Reader::guess(Entry entry) {
  const std::string key = toolchain::CacheKey("")
                              .add(wire::encode(entry.unit))
                              .add(wire::encode(entry.opencl.value_or(OpenclText())))
                              .name();
  entry.is_guessed = true;
  const std::lock_guard lock(mutex_);
  return guessed_.try_emplace(key, std::move(entry)).first->second;
}

std::vector<const Parsed*> Reader::all_units() {
  const std::vector<Entry*> all = entries(false);
  for (Entry* entry : all) start(*entry);
  std::vector<const Parsed*> units;
  for (Entry* entry : all) units.push_back(finish(*entry));
  if (std::ranges::count(units, nullptr) > 0) units.clear();
  return units;
}

std::map<std::string, const Parsed*> Reader::cuda_units() {
  std::map<std::string, const Parsed*> units;
  for (Entry* entry : entries(true)) {
    if (entry->result.valid()) units[entry->unit.file] = finish(*entry);
  }
  return units;
}

std::optional<std::string> Reader::text(const std::string& file) {
  for (const Entry* entry : file.empty() ? std::vector<Entry*>() : entries(false)) {
    if (const auto kept = entry->unit.texts.find(normal(file)); kept != entry->unit.texts.end()) return kept->second;
  }
  return try_read_file(file);
}

}  // namespace stridescope::source
