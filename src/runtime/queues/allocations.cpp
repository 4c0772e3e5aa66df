#include "runtime/queues/allocations.hpp"

#include <utility>

#include "device/gpu.hpp"
#include "runtime/queues/state.hpp"
#include "runtime/state.hpp"
#include "support/bits.hpp"

namespace stridescope::runtime {
namespace {

using profile::WorkKind;

constexpr std::uint64_t kBlockBytes = 2 << 20, kGranule = 512;
constexpr double kFewestAbandoned = 4;

double allocation_ns(AllocationKind kind, double bytes) {
  const device::HostCosts& host = Context::get().gpu().host;
  if (kind == AllocationKind::managed) return host.managed_ns;
  if (kind == AllocationKind::registered) return host.register_ns + bytes / host.register_gb_per_s;
  if (kind == AllocationKind::pool_growth) return host.pool_growth_ns + bytes / host.pool_growth_gb_per_s;
  if (kind == AllocationKind::pooled || bytes == 0) return host.small_call_ns;
  return kind == AllocationKind::pinned ? bytes / host.pin_gb_per_s : host.allocate_ns + bytes / host.allocate_gb_per_s;
}

double release_ns(AllocationKind kind, double bytes) {
  const device::HostCosts& host = Context::get().gpu().host;
  if (kind == AllocationKind::managed || kind == AllocationKind::registered) return allocation_ns(kind, bytes);
  if (kind == AllocationKind::pooled || kind == AllocationKind::pool_growth || bytes == 0) return host.small_call_ns;
  return kind == AllocationKind::pinned ? host.unpin_ns + bytes / host.unpin_gb_per_s
                                        : host.free_ns + bytes / host.free_gb_per_s;
}

}  // namespace

double Allocations::change_of_blocks(AllocationKind kind, std::uint64_t bytes, bool comes) {
  const bool shares_blocks = kind == AllocationKind::device || kind == AllocationKind::pinned;
  if (!shares_blocks || bytes > kBlockBytes / 2) return static_cast<double>(bytes);
  std::uint64_t& small = small_bytes_[kind];
  const std::uint64_t blocks = divide_up(small, kBlockBytes);
  small = comes ? small + round_up(bytes, kGranule) : small - round_up(bytes, kGranule);
  return blocks == divide_up(small, kBlockBytes) ? 0 : kBlockBytes;
}

void Allocations::add(const engine::Allocation& allocation, AllocationKind kind) {
  if (kind == AllocationKind::unpriced) return;
  const Activity& activity = activity_of(Call::site(), WorkKind::allocation);
  Site& site = sites_[&activity];
  site.latest_at = queues().kernels;
  live_[allocation.id] = {&activity, kind, allocation.size, site.latest_at, site.latest_at};
  if (site.freed != 0 && activity.array.empty()) activity.array = name_of(allocation);
  queues().timeline.place_on_host({.kind = WorkKind::allocation,
                                   .bytes = static_cast<double>(allocation.size),
                                   .duration_ns = allocation_ns(kind, change_of_blocks(kind, allocation.size, true)),
                                   .repeats = site.freed != 0 && kind != AllocationKind::pooled},
                                  activity);
  ++activity.count;
}

void Allocations::remove(const engine::Allocation& allocation) {
  const auto entry = live_.extract(allocation.id);
  if (!entry) return;
  const Live& live = entry.mapped();
  ++sites_[live.made_by].freed;
  const Activity& activity = activity_of(Call::site(), WorkKind::release);
  live.made_by->partner = &activity;
  queues().timeline.place_on_host({.kind = WorkKind::release,
                                   .bytes = static_cast<double>(live.bytes),
                                   .duration_ns = release_ns(live.kind, change_of_blocks(live.kind, live.bytes, false)),
                                   .allocated_by = live.made_by->id},
                                  activity);
}

void Allocations::used(std::uint32_t allocation) {
  if (const auto live = live_.find(allocation); live != live_.end()) live->second.used_at = queues().kernels + 1;
}

// An allocation is abandoned if its line went on to make others, with kernels between, and nothing has used it since.
void Allocations::report_leaks() {
  struct Count {
    profile::MemoryLeak leak;
    double live = 0;
  };
  std::map<std::uint32_t, Count> counts;
  for (const auto& [id, live] : live_) {
    auto& [leak, held] = counts[live.made_by->id];
    const std::uint64_t latest_at = sites_[live.made_by].latest_at;
    ++held;
    if (live.made_at == latest_at || live.used_at > latest_at) continue;
    ++leak.abandoned;
    leak.abandoned_bytes += static_cast<double>(live.bytes);
  }
  for (auto& [id, count] : counts) {
    const Activity& activity = activity_with(id);
    // An interpreter frees when it sees fit, and its libraries keep what they have had.
    if (count.leak.abandoned < kFewestAbandoned || 2 * count.leak.abandoned < count.live ||
        activity.site->stack.script.line != 0 || !Context::get().options().checks) {
      continue;
    }
    count.leak.call = activity.site->function;
    count.leak.allocations = static_cast<double>(activity.count);
    count.leak.abandoned_bytes *= count.live / count.leak.abandoned;
    count.leak.abandoned = count.live;
    Context::get().record({.faults = {{.details = std::move(count.leak),
                                       .where = activity.site->line(),
                                       .array = variable_allocated_at(activity.site->stack)}}});
  }
  live_.clear();
  small_bytes_.clear();
}

void note_allocation(engine::Allocation& allocation, AllocationKind kind) {
  Context::get().allocated(allocation);
  allocation.is_across_the_bus = kind == AllocationKind::registered || allocation.kind == engine::MemoryKind::pinned;
  queues().allocations.add(allocation, kind);
  queues().watch.add(allocation);
}

void release_allocation(engine::Allocation& allocation) {
  Queues& all = queues();
  all.watch.remove(allocation);
  all.allocations.remove(allocation);
  all.managed.forget(allocation.id);
  all.pools.forget(allocation.id);
  all.copies.forget(allocation.id);
  all.synchronization.forget(allocation.id);
  Context::get().free(allocation);
}

void report_leaks() { queues().allocations.report_leaks(); }

std::string name_of(const engine::Allocation& allocation) {
  return allocation.name.empty() ? Context::get().state().host_names.name_of(allocation) : allocation.name;
}

}  // namespace stridescope::runtime
