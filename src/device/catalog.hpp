// The known devices, and the choice among them that a command line makes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "device/description.hpp"
#include "device/fields.hpp"

namespace stridescope::device {

inline constexpr const char* kDefaultGpu = "h100";

// A description that has passed its kind's checks. to_toml(description) is a whole file: write it to the run folder,
// or show it.
struct Device {
  Kind kind = Kind::cpu;
  std::string name, product;
  bool validated = false;  // Only ever a bundled device, unchanged.
  Description description;
  bool bundled = true;  // Whether every field is that of the known device of its name.
};

struct Selection {
  Device cpu, gpu;
  bool cpu_named = false, gpu_named = false;  // By --device; otherwise it is the default.
};

class Catalog {
 public:
  // The folder of the known devices: share/stridescope/devices.
  // `measure` may replace the assumed figures of `host`.
  explicit Catalog(std::filesystem::path folder, void (*measure)(Description&) = nullptr)
      : folder_(std::move(folder)), measure_(measure) {}

  std::vector<std::string> names() const;

  // A known device in any letter case, or a file. The Error for an unknown one lists the known ones.
  Device find(const std::string& name_or_file) const;

  // `devices` has at most one of each kind. An override is FIELD=VALUE, and goes to the device that has the field. If
  // both have it, a `cpu.` or `gpu.` in front decides, then which one was named, then the kind of the program.
  Selection select(const std::vector<std::string>& devices, const std::vector<std::string>& overrides,
                   std::optional<Kind> program = std::nullopt) const;

 private:
  std::optional<Description> known(const std::string& name) const;
  Device checked(Description description) const;
  Description from_file(const std::filesystem::path& file) const;
  std::string unknown_device_message(const std::string& name) const;

  std::filesystem::path folder_;
  void (*measure_)(Description&);
};

}  // namespace stridescope::device
