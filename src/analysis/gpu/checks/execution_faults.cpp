#include "analysis/gpu/checks/execution_faults.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/fault_record.hpp"

namespace stridescope::analysis {
namespace {

using Kind = engine::Fault::Kind;

const char* rule_of(Kind kind) {
  switch (kind) {
    case Kind::out_of_bounds: return "out-of-bounds";
    case Kind::misaligned: return "misaligned-access";
    case Kind::use_after_free: return "use-after-free";
    case Kind::uninitialized_read: return "uninitialized-read";
    case Kind::barrier_divergence: return "barrier-divergence";
    case Kind::deadlock: break;
  }
  return "deadlock";
}

void add_target(profile::Fault& record, const engine::Fault& fault, const ArrayNames& names) {
  record.array = names.name(fault);
  record.evidence.texts["address"] = fmt::format("{:#x}", fault.address);
  if (fault.allocation == nullptr && fault.variable == nullptr && fault.object_size == 0 &&
      fault.space != engine::Space::shared && fault.space != engine::Space::local) {
    record.evidence.numbers["wild"] = 1;
    return;
  }
  record.evidence.numbers["offset"] = static_cast<double>(fault.offset);
  record.evidence.numbers["size"] = static_cast<double>(fault.object_size);
  if (fault.variable != nullptr && fault.variable->size == 0) record.evidence.numbers["dynamic"] = 1;
}

profile::Fault describe(const engine::Launch& launch, const engine::Fault& fault, const ArrayNames& names) {
  const bool waits = fault.kind == Kind::barrier_divergence || fault.kind == Kind::deadlock;
  profile::Fault record = checks::fault_at(launch, rule_of(fault.kind), fault.site, fault.space);
  record.count = fault.count;
  checks::add_thread(record.evidence, "", launch, fault.thread);
  if (fault.related_site) record.related = {launch.kernel->line_of(*fault.related_site)};
  if (!waits) {
    add_target(record, fault, names);
    return record;
  }
  const engine::Site& site = launch.kernel->sites[fault.site];
  record.evidence.texts["wait"] =
      site.is_warp_collective() ? "warp" : (site.is(engine::SiteKind::barrier) ? "barrier" : "loop");
  record.evidence.numbers["blocks"] = static_cast<double>(launch.grid.count());
  record.evidence.numbers["resident_blocks"] = static_cast<double>(launch.sms) * launch.blocks_per_sm;
  return record;
}

}  // namespace

std::vector<profile::Fault> execution_faults(const engine::Launch& launch, const engine::Outcome& outcome,
                                             const ArrayNames& names) {
  std::vector<profile::Fault> records;
  for (const engine::Fault& fault : outcome.faults) {
    profile::Fault record = describe(launch, fault, names);
    // No access has address 0 in a local object that it overruns.
    if (fault.space == engine::Space::local && fault.address == 0 &&
        outcome.end == engine::Outcome::End::stack_overflow)
      record.evidence.numbers["stack_overflow"] = 1;
    // An unrolled loop has many sites for one line.
    const auto known = std::ranges::find_if(records, [&](const profile::Fault& other) {
      return other.rule == record.rule && other.where == record.where && other.array == record.array;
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
