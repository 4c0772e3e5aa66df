#include "device/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "device/cpu.hpp"
#include "device/gpu.hpp"
#include "device/host.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::device {
namespace {

constexpr const char* kHost = "host";

// Reads every field, so that the result says which ones the device has.
Fields read_all(const Description& description) {
  Fields fields(description);
  if (fields.kind() == Kind::cpu) {
    read_cpu(fields);
  } else {
    read_gpu(fields);
  }
  return fields;
}

struct Override {
  std::string field;
  Value value;
  std::optional<Kind> kind;
};

Override parse_override(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw Error("--set {}: write it as FIELD=VALUE", text);
  Override result{lower_case(trim(text.substr(0, equals))), parse_value(text.substr(equals + 1))};
  if (result.field.starts_with("cpu.") || result.field.starts_with("gpu.")) {
    result.kind = result.field[0] == 'c' ? Kind::cpu : Kind::gpu;
    result.field.erase(0, 4);
  }
  if (result.field == "kind") throw Error("--set {}: a device's kind cannot change", text);
  return result;
}

Kind owner_of(const Override& change, const Selection& selection, std::optional<Kind> program) {
  if (change.kind) return *change.kind;
  const Fields cpu = read_all(selection.cpu.description), gpu = read_all(selection.gpu.description);
  const bool in_cpu = cpu.knows(change.field), in_gpu = gpu.knows(change.field);
  if (in_cpu != in_gpu) return in_cpu ? Kind::cpu : Kind::gpu;
  if (!in_cpu) {
    std::string similar = cpu.nearest_known(change.field);
    if (similar.empty()) similar = gpu.nearest_known(change.field);
    throw Error(
        "--set: unknown field {}; {}", change.field,
        similar.empty() ? "`stridescope devices NAME` shows a device's fields" : "did you mean " + similar + "?");
  }
  if (selection.cpu_named != selection.gpu_named) return selection.cpu_named ? Kind::cpu : Kind::gpu;
  if (program) return *program;
  throw Error("--set: both devices have a field {0}; write cpu.{0} or gpu.{0}", change.field);
}

}  // namespace

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, error)) {
    if (entry.path().extension() == ".toml") names.push_back(entry.path().stem().string());
  }
  if (error) throw Error("cannot list the devices in {}: {}", folder_.string(), error.message());
  std::ranges::sort(names);
  return names;
}

std::optional<Description> Catalog::known(const std::string& name) const {
  const std::string wanted = lower_case(trim(name));
  if (std::ranges::count(names(), wanted) == 0) return std::nullopt;
  Description description = from_file(folder_ / (wanted + ".toml"));
  description.origin = "device " + wanted;
  if (wanted == kHost) describe_host(description);
  if (wanted == kHost && measure_) measure_(description);
  return description;
}

Description Catalog::from_file(const std::filesystem::path& file) const {
  Description description = read_description(file);
  description.values.try_emplace("name", file.stem().string());
  if (!description.values.contains("base")) return description;

  const std::string base_name = Fields(description).text("base");
  std::optional<Description> base = known(base_name);
  if (!base) throw Error("{}: base: {}", description.origin, unknown_device_message(base_name));
  description.values.erase("base");
  for (const char* own : {"product", "validated"}) base->values.erase(own);
  description.values.merge(base->values);
  return description;
}

Device Catalog::checked(Description description) const {
  Fields fields = read_all(description);
  Device device{fields.kind(), fields.name(), fields.product(), fields.validated(), std::move(description)};
  const std::optional<Description> original = known(device.name);
  device.bundled = original && original->values == device.description.values;
  if (!device.bundled && std::exchange(device.validated, false)) device.description.values["validated"] = false;
  return device;
}

std::string Catalog::unknown_device_message(const std::string& name) const {
  return fmt::format("unknown device {}; the known ones are {}", name, fmt::join(names(), ", "));
}

Device Catalog::find(const std::string& name_or_file) const {
  if (std::optional<Description> description = known(name_or_file)) return checked(std::move(*description));
  const bool is_path = lower_case(name_or_file).ends_with(".toml") || name_or_file.find('/') != std::string::npos;
  if (!is_path) throw Error("{}, or give a .toml file", unknown_device_message(name_or_file));
  return checked(from_file(name_or_file));
}

Selection Catalog::select(const std::vector<std::string>& devices, const std::vector<std::string>& overrides,
                          std::optional<Kind> program) const {
  Selection selection;
  for (const std::string& name : devices) {
    Device device = find(name);
    const bool is_cpu = device.kind == Kind::cpu;
    Device& place = is_cpu ? selection.cpu : selection.gpu;
    if (std::exchange(is_cpu ? selection.cpu_named : selection.gpu_named, true)) {
      throw Error("--device names two {}s, {} and {}; give one", is_cpu ? "CPU" : "GPU", place.name, device.name);
    }
    place = std::move(device);
  }
  if (!selection.cpu_named) selection.cpu = find(kHost);
  if (!selection.gpu_named) selection.gpu = find(kDefaultGpu);

  // Overrides are checked together, since one alone may be impossible.
  Description cpu = selection.cpu.description, gpu = selection.gpu.description;
  for (const std::string& text : overrides) {
    const Override change = parse_override(text);
    (owner_of(change, selection, program) == Kind::cpu ? cpu : gpu).values[change.field] = change.value;
  }
  if (overrides.empty()) return selection;
  selection.cpu = checked(std::move(cpu));
  selection.gpu = checked(std::move(gpu));
  return selection;
}

}  // namespace stridescope::device
