#include "analysis/gpu/checks/execution_faults.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/fault_record.hpp"

namespace stridescope::analysis {
namespace {

using Kind = engine::Fault::Kind;

constexpr std::uint64_t kLargestStack = 512 << 10;
static_assert(static_cast<int>(engine::OperandField::warpgroup) == static_cast<int>(profile::OperandField::warpgroup));

bool is_wild(const engine::Fault& fault) {
  return fault.allocation == nullptr && fault.variable == nullptr && fault.object_size == 0 &&
         fault.space != engine::Space::shared && fault.space != engine::Space::local;
}

profile::Wait wait_at(const engine::Site& site) {
  if (site.is_warp_collective()) return profile::Wait::warp;
  if (site.is(engine::SiteKind::mbarrier)) return profile::Wait::mbarrier;
  if (site.is(engine::SiteKind::cluster_barrier)) return profile::Wait::cluster;
  if (site.opcode.starts_with("wgmma")) return profile::Wait::warpgroup;
  return site.is(engine::SiteKind::barrier) ? profile::Wait::barrier : profile::Wait::loop;
}

// The size of the elements for which an index 2^32 higher would be in bounds, or 0. The widest access is tried first.
double wrapped_element_bytes(const engine::Fault& fault, unsigned width) {
  for (const std::int64_t bytes : {std::int64_t{width}, 1L, 2L, 4L, 8L, 16L}) {
    const auto unwrapped = static_cast<std::uint64_t>(fault.offset) + (bytes << 32);
    if (fault.offset < 0 && -(fault.offset + 1) < bytes << 31 && unwrapped < fault.object_size)
      return static_cast<double>(bytes);
  }
  return 0;
}

profile::Deadlock deadlock_of(const engine::Launch& launch, const engine::Fault& fault,
                              const profile::ThreadPlace& by) {
  profile::Deadlock deadlock{by, wait_at(launch.kernel->sites[fault.site]), static_cast<double>(launch.grid.count()),
                             static_cast<double>(launch.sms) * launch.blocks_per_sm};
  if (!fault.mbarrier) return deadlock;
  deadlock.missing_arrivals = fault.mbarrier->missing_arrivals;
  deadlock.missing_bytes = fault.mbarrier->missing_bytes;
  deadlock.expected_arrivals = fault.mbarrier->expected_arrivals;
  deadlock.awaited_parity = fault.mbarrier->parity;
  return deadlock;
}

// The first line whose test may have gone into a branch's condition, since compilers merge tests. A register that
// several paths set carries their tests. Line 0 stands for any.
SourceLine first_test_of(const engine::Kernel& kernel, std::uint32_t branch) {
  SourceLine first = kernel.line_of(branch);
  std::map<std::uint32_t, bool> is_set;  // The registers that lead to the condition.
  for (const std::uint32_t reg : kernel.sites[branch].reads) is_set[reg] = false;
  for (std::uint32_t index = branch; index-- > 0;) {
    const engine::Site& site = kernel.sites[index];
    const auto wanted = site.writes.empty() ? is_set.end() : is_set.find(site.writes.front());
    if (wanted == is_set.end() || site.access != engine::AccessKind::none) continue;
    if (std::exchange(wanted->second, true) || site.is(engine::SiteKind::compare) || site.type.is_predicate())
      first.line = kernel.line_of(index).file == first.file ? std::min(first.line, kernel.line_of(index).line) : 0;
    for (const std::uint32_t reg : site.reads) is_set.try_emplace(reg, false);
  }
  return first;
}

bool names_array(const engine::Fault& fault) {
  return fault.space != engine::Space::generic || fault.kind == Kind::out_of_bounds;
}

profile::FaultDetails details_of(const engine::Launch& launch, const engine::Outcome& outcome,
                                 const engine::Fault& fault) {
  profile::ThreadAccess access =
      checks::access_of(launch, fault.thread, fault.site, fault.space, static_cast<double>(fault.offset));
  if (fault.width != 0) access.width = fault.width;
  const profile::Wait wait = wait_at(launch.kernel->sites[fault.site]);
  const auto size = static_cast<double>(fault.object_size);
  switch (fault.kind) {
    case Kind::out_of_bounds: break;
    case Kind::misaligned: return profile::Misaligned{access};
    case Kind::use_after_free: return profile::UseAfterFree{access};
    case Kind::uninitialized_read: return profile::UninitializedRead{access};
    case Kind::barrier_divergence: return profile::BarrierDivergence{access.by, wait};
    case Kind::barrier_skipped: return profile::BarrierDivergence{access.by, wait, true, fault.worked_on};
    case Kind::forbidden_access: return profile::ForbiddenAccess{access, !fault.region->writable};
    case Kind::absent_lane: return profile::AbsentLane{access.by, static_cast<double>(fault.offset)};
    case Kind::invalid_operand:
      return profile::InvalidOperand{access.by, static_cast<profile::OperandField>(fault.field),
                                     static_cast<double>(fault.offset)};
    case Kind::deadlock: return deadlock_of(launch, fault, access.by);
  }
  // No access has address 0 in a local object that it overruns.
  if (fault.space == engine::Space::local && fault.address == 0 && outcome.end == engine::Outcome::End::stack_overflow)
    return profile::StackOverflow{access.by, size, fault.object_size < kLargestStack};
  if (is_wild(fault)) return profile::WildPointer{access, fault.address};
  return profile::OutOfBounds{access, size, fault.variable != nullptr && fault.variable->size == 0,
                              wrapped_element_bytes(fault, launch.kernel->sites[fault.site].width),
                              fault.region != nullptr && fault.region->size != fault.allocation->size};
}

}  // namespace

std::vector<profile::Fault> execution_faults(const engine::Launch& launch, const engine::Outcome& outcome,
                                             const ArrayNames& names) {
  std::vector<profile::Fault> records;
  const auto is_exit = [](const engine::Site& site) { return site.is(engine::SiteKind::exit); };
  for (const engine::Fault& fault : outcome.faults) {
    // The source shows only returns, and not that a thread left by an `exit` instruction.
    if (fault.kind == Kind::barrier_skipped && std::ranges::any_of(launch.kernel->sites, is_exit)) continue;
    profile::Fault record = checks::fault_at(launch, fault.site, fault.space, details_of(launch, outcome, fault));
    record.count = fault.count;
    if (fault.related_site) record.related = {launch.kernel->line_of(*fault.related_site)};
    if (fault.related_site && fault.kind == Kind::barrier_skipped)
      record.related.push_back(first_test_of(*launch.kernel, *fault.related_site));
    if (names_array(fault)) record.array = names.name(fault);
    // An unrolled loop has many sites for one line.
    const auto known = std::ranges::find_if(records, [&](const profile::Fault& other) {
      return other.details.index() == record.details.index() && other.where == record.where &&
             other.array == record.array && (fault.kind != Kind::barrier_skipped || other.related == record.related);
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
