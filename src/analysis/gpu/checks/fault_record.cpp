#include "analysis/gpu/checks/fault_record.hpp"

#include "analysis/gpu/recorded.hpp"

namespace stridescope::analysis::checks {
namespace {

std::vector<std::uint32_t> position_in(Dim3 size, std::uint64_t index) {
  const Dim3 at = size.position(index);
  std::vector position{at.x, at.y, at.z};
  position.resize(size.z > 1 ? 3 : (size.y > 1 ? 2 : 1));
  return position;
}

}  // namespace

profile::AccessKind kind_of(const engine::Site& site, engine::Space space) {
  if (site.access == engine::AccessKind::none) return profile::AccessKind::load;
  // A copy's site describes one of its two ends.
  if (!site.is(engine::SiteKind::async_copy, engine::SiteKind::bulk_copy)) return recorded_kind(site.access);
  if (site.space == engine::Space::shared) return profile::AccessKind::store;
  if (space == site.space) return recorded_kind(site.access);
  return site.access == engine::AccessKind::load ? profile::AccessKind::store : profile::AccessKind::load;
}

profile::Fault fault_at(const engine::Launch& launch, std::uint32_t site, engine::Space space,
                        profile::FaultDetails details) {
  return {.details = std::move(details),
          .symbol = launch.kernel->symbol,
          .where = launch.kernel->line_of(site),
          .space = space == engine::Space::generic ? profile::Space::none : recorded_space(space)};
}

profile::ThreadPlace place_of(const engine::Launch& launch, engine::ThreadId thread) {
  return {position_in(launch.block, thread.thread), position_in(launch.grid, thread.block)};
}

profile::ThreadAccess access_of(const engine::Launch& launch, engine::ThreadId thread, std::uint32_t site,
                                engine::Space space, double offset) {
  const engine::Site& instruction = launch.kernel->sites[site];
  return {place_of(launch, thread), kind_of(instruction, space), static_cast<double>(instruction.width), offset};
}

}  // namespace stridescope::analysis::checks
