#include "analysis/gpu/checks/execution_faults.hpp"

#include <algorithm>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/fault_record.hpp"

namespace stridescope::analysis {
namespace {

using Kind = engine::Fault::Kind;

bool is_wild(const engine::Fault& fault) {
  return fault.allocation == nullptr && fault.variable == nullptr && fault.object_size == 0 &&
         fault.space != engine::Space::shared && fault.space != engine::Space::local;
}

profile::Wait wait_at(const engine::Site& site) {
  if (site.is_warp_collective()) return profile::Wait::warp;
  return site.is(engine::SiteKind::barrier) ? profile::Wait::barrier : profile::Wait::loop;
}

profile::FaultDetails details_of(const engine::Launch& launch, const engine::Outcome& outcome,
                                 const engine::Fault& fault) {
  const profile::ThreadAccess access =
      checks::access_of(launch, fault.thread, fault.site, fault.space, static_cast<double>(fault.offset));
  const profile::Wait wait = wait_at(launch.kernel->sites[fault.site]);
  const auto size = static_cast<double>(fault.object_size);
  switch (fault.kind) {
    case Kind::out_of_bounds: break;
    case Kind::misaligned: return profile::Misaligned{access};
    case Kind::use_after_free: return profile::UseAfterFree{access};
    case Kind::uninitialized_read: return profile::UninitializedRead{access};
    case Kind::barrier_divergence:
      return profile::BarrierDivergence{access.by, wait, wait == profile::Wait::barrier && !fault.related_site};
    case Kind::deadlock:
      return profile::Deadlock{access.by, wait, static_cast<double>(launch.grid.count()),
                               static_cast<double>(launch.sms) * launch.blocks_per_sm};
  }
  // No access has address 0 in a local object that it overruns.
  if (fault.space == engine::Space::local && fault.address == 0 && outcome.end == engine::Outcome::End::stack_overflow)
    return profile::StackOverflow{access.by, size};
  if (is_wild(fault)) return profile::WildPointer{access, fault.address};
  return profile::OutOfBounds{access, size, fault.variable != nullptr && fault.variable->size == 0};
}

}  // namespace

std::vector<profile::Fault> execution_faults(const engine::Launch& launch, const engine::Outcome& outcome,
                                             const ArrayNames& names) {
  std::vector<profile::Fault> records;
  for (const engine::Fault& fault : outcome.faults) {
    profile::Fault record = checks::fault_at(launch, fault.site, fault.space, details_of(launch, outcome, fault));
    record.count = fault.count;
    if (fault.related_site) record.related = {launch.kernel->line_of(*fault.related_site)};
    if (fault.kind != Kind::barrier_divergence && fault.kind != Kind::deadlock) record.array = names.name(fault);
    // An unrolled loop has many sites for one line.
    const auto known = std::ranges::find_if(records, [&](const profile::Fault& other) {
      return other.rule() == record.rule() && other.where == record.where && other.array == record.array;
    });
    if (known == records.end()) {
      records.push_back(std::move(record));
    } else {
      known->count += record.count;
    }
  }
  return records;
}

}  // namespace stridescope::analysis
