#include "analysis/gpu/checks/fault_record.hpp"

#include <fmt/core.h>

namespace stridescope::analysis::checks {
namespace {

profile::Space recorded_space(engine::Space space) {
  switch (space) {
    case engine::Space::global: return profile::Space::global;
    case engine::Space::shared: return profile::Space::shared;
    case engine::Space::constant: return profile::Space::constant;
    case engine::Space::local: return profile::Space::local;
    default: return profile::Space::none;
  }
}

std::string position_in(Dim3 size, std::uint64_t index) {
  const Dim3 at = size.position(index);
  if (size.z > 1) return fmt::format("({},{},{})", at.x, at.y, at.z);
  return size.y > 1 ? fmt::format("({},{})", at.x, at.y) : std::to_string(at.x);
}

}  // namespace

profile::Fault fault_at(const engine::Launch& launch, std::string rule, std::uint32_t site, engine::Space space) {
  const engine::Kernel& kernel = *launch.kernel;
  profile::Fault fault{.rule = std::move(rule), .symbol = kernel.symbol, .where = kernel.line_of(site)};
  fault.space = recorded_space(space);
  if (kernel.sites[site].access != engine::AccessKind::none) {
    fault.evidence.texts["access"] = access_name(kernel.sites[site], space);
    fault.evidence.numbers["width"] = kernel.sites[site].width;
  }
  return fault;
}

void add_thread(profile::Evidence& evidence, const std::string& prefix, const engine::Launch& launch,
                engine::ThreadId thread) {
  evidence.texts[prefix + "thread"] = position_in(launch.block, thread.thread);
  evidence.texts[prefix + "block"] = position_in(launch.grid, thread.block);
}

std::string access_name(const engine::Site& site, engine::Space space) {
  if (site.access == engine::AccessKind::atomic) return "atomic";
  // A copy's site describes one of its two ends.
  const bool is_other_end = site.is(engine::SiteKind::async_copy, engine::SiteKind::bulk_copy) && space != site.space;
  return (site.access == engine::AccessKind::store) != is_other_end ? "store" : "load";
}

}  // namespace stridescope::analysis::checks
