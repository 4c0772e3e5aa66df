#include "cli/measured_host.hpp"

#include <fmt/core.h>

#include "analysis/cpu/host_probe.hpp"
#include "device/cpu.hpp"
#include "toolchain/cache.hpp"

namespace stridescope::cli {

void measure_host(device::Description& host) {
  // The description names the processor and its caches, so machines that share a cache folder keep apart.
  const std::string figures = toolchain::cached_text(toolchain::CacheKey("host").add(to_toml(host)), [&] {
    device::Fields fields(host);
    std::string text;
    for (const auto& [field, value] : cpu::probe_host(device::read_cpu(fields)))
      text += fmt::format("{} = {:.10g}\n", field, value);
    return text;
  });
  for (auto& [field, value] : device::parse_description(figures, host.origin).values)
    host.values[field] = std::move(value);
}

}  // namespace stridescope::cli
