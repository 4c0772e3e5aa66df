#include <algorithm>

#include "cli/session.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

void list(const device::Catalog& catalog) {
  std::vector<device::Device> devices;
  for (const std::string& name : catalog.names()) devices.push_back(catalog.find(name));
  std::ranges::stable_sort(devices, {}, &device::Device::kind);
  fmt::print("{:<13}{:<6}{:<11}{}\n", "name", "kind", "validated", "product");
  for (const device::Device& device : devices) {
    fmt::print("{:<13}{:<6}{:<11}{}\n", device.name, device.kind == device::Kind::cpu ? "cpu" : "gpu",
               device.validated ? "yes" : "no", printable(device.product));
  }
}

class Devices : public Command {
 public:
  Syntax syntax() override {
    return {{{"NAME", &name_, "", "A device or a .toml file, whose fields are printed as a device file"},
             {"--set", &overrides_, "FIELD=VALUE", "Override a field of that device"}}};
  }

  int run() override {
    const device::Catalog catalog = device_catalog(name_.empty() ? Host::assumed : Host::measured);
    if (name_.empty()) {
      if (!overrides_.empty()) throw Error("--set needs the name of a device");
      list(catalog);
      return 0;
    }
    const device::Selection selection = catalog.select({name_}, overrides_);
    fmt::print("{}", printable(to_toml((selection.cpu_named ? selection.cpu : selection.gpu).description)));
    return 0;
  }

 private:
  std::string name_;
  Words overrides_;
};

}  // namespace

extern const CommandInfo kDevices = {"devices", "[NAME]", "List the devices, or show one's fields",
                                     []() -> std::unique_ptr<Command> { return std::make_unique<Devices>(); }};

}  // namespace stridescope::cli
