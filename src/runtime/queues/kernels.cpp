#include "runtime/queues/kernels.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "device/gpu.hpp"
#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

using analysis::Footprint;

// The first launches from a line show whether its launches depend on each other, unless they are large.
constexpr std::uint64_t kFirstLaunches = 3, kLargestFirstLaunch = 1 << 20;
constexpr std::size_t kMostKnownFootprints = 256;

// What the launches of one activity have shown.
struct Launches {
  struct Seen {
    Footprint footprint;
    bool is_whole = false;
  };

  std::unordered_map<std::size_t, Seen> by_arguments;  // For launches that are not observed.
  Footprint previous;
  std::size_t first_arguments = 0;  // Of the run of launches that could be one.
  bool are_independent = false, use_shared_memory = false;
};

Launches& launches_of(const Activity& activity) {
  static auto& all = *new std::unordered_map<const Activity*, Launches>;
  return all[&activity];
}

std::size_t hash_of(const void* bytes, std::size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), size});
}

std::size_t hash_of(const KernelLaunch& launch) {
  const std::array shape{launch.request.grid, launch.request.block};
  return 31 * hash_of(launch.arguments.data(), launch.arguments.size()) + hash_of(shape.data(), sizeof shape);
}

using Uses = std::span<const analysis::Use>;

Uses uses_of(std::uint32_t allocation, const Footprint& sorted) {
  return std::ranges::equal_range(sorted, allocation, {}, &analysis::Use::allocation);
}

bool conflict(const Footprint& first, const Footprint& second) {
  return std::ranges::any_of(first, [&](const analysis::Use& one) {
    return std::ranges::any_of(uses_of(one.allocation, second), [&](const analysis::Use& other) {
      return analysis::can_conflict(one.kind, other.kind) && one.bytes->first_common(*other.bytes);
    });
  });
}

void find_run(Launches& launches, std::size_t arguments, const Footprint& footprint, analysis::TimelineStep& step) {
  const bool is_new = arguments != launches.first_arguments;
  if (!footprint.empty() && !launches.previous.empty()) {
    launches.are_independent = is_new && !conflict(launches.previous, footprint);
  }
  launches.previous = footprint;
  step.joins_previous = launches.are_independent && is_new;
  if (!step.joins_previous) launches.first_arguments = arguments;
}

void migrate(const engine::Touch& touch, Uses uses, bool is_whole, ManagedPages::Moved& moved) {
  const engine::Allocation& allocation = *touch.allocation;
  for (const analysis::Use& use : uses) {
    const auto fetch = [&](analysis::AddressRange range) {
      queues().managed.to_device(allocation, range, analysis::writes(use.kind), moved);
    };
    is_whole ? use.bytes->for_each_stretch(fetch) : fetch(use.bytes->hull());
  }
  if (!uses.empty() || is_whole) return;
  queues().managed.to_device(allocation, {allocation.address, allocation.address + allocation.size}, touch.written,
                             moved);
}

// What would have to be copied if the kernel worked on a copy in the device's memory: all that is new to it. What it
// writes must come back whenever the host waits.
double stale_bytes(const engine::Touch& touch, Uses uses) {
  struct Copied {
    std::uint64_t waits = 0;
    std::size_t contents = 0;
  };
  static auto& copies = *new std::map<std::pair<std::uint32_t, std::uint64_t>, Copied>;
  constexpr std::size_t kMostCopies = 4096;
  if (copies.size() > kMostCopies) copies.clear();
  double bytes = 0;
  for (const analysis::Use& use : uses) {
    const auto [begin, end] = use.bytes->hull();
    const auto [entry, is_new] = copies.try_emplace({use.allocation, 2 * begin + (analysis::writes(use.kind) ? 1 : 0)});
    Copied& copied = entry->second;
    if (std::exchange(copied.waits, queues().waits) == queues().waits && !is_new) continue;
    const std::size_t contents = touch.written ? 0 : hash_of(reinterpret_cast<const void*>(begin), end - begin);
    if (std::exchange(copied.contents, contents) != contents || is_new || touch.written)
      bytes += static_cast<double>(end - begin);
  }
  return bytes;
}

}  // namespace

void note_kernel(const Activity& activity, const std::vector<engine::Touch>& touched, const Footprint& footprint,
                 bool is_whole, analysis::TimelineStep& step) {
  Queues& all = queues();
  ManagedPages::Moved moved;
  for (const engine::Touch& touch : touched) {
    const engine::Allocation& allocation = *touch.allocation;
    if (allocation.freed()) continue;
    all.allocations.used(allocation.id);
    if (touch.read) all.copies.device_reads(allocation.id);
    const Uses uses = uses_of(allocation.id, footprint);
    if (touch.written) {
      const auto written = std::ranges::find(uses, analysis::UseKind::write, &analysis::Use::kind);
      all.copies.device_writes(allocation.id, written != uses.end() ? written->bytes.get() : nullptr);
    }
    if (!allocation.is_shared_with_host()) continue;
    launches_of(activity).use_shared_memory = true;
    all.watch.add(allocation);  // A __managed__ variable is first heard of here.
    const double before = moved.bytes + step.stale_bytes;
    if (allocation.is_across_the_bus) {
      step.stale_bytes += stale_bytes(touch, uses);
    } else {
      migrate(touch, uses, is_whole, moved);
    }
    if (activity.array.empty() && moved.bytes + step.stale_bytes > before) activity.array = name_of(allocation);
  }
  ++all.kernels;
  step.faulted_bytes = moved.bytes;
  step.repeats = moved.came_back;
  if (moved.taken_by != nullptr) moved.taken_by->partner = &activity;
}

Result run(KernelLaunch& launch, Job& job, analysis::TimelineStep& step, Footprint& footprint) {
  const Activity& activity = *job.ticket->activity;
  Launches& launches = launches_of(activity);
  LaunchRequest& request = launch.request;
  const bool has_company = queues().queue_count != 0 && Context::get().options().checks;
  const bool shares_memory = launches.use_shared_memory || points_to_shared_memory(launch) ||
                             (activity.count == 0 && queues().watch.has_shared_memory());
  const bool is_among_first =
      activity.count < kFirstLaunches && request.grid.count() * request.block.count() <= kLargestFirstLaunch;
  request.arguments = launch.arguments;
  request.wants_footprint = has_company || shares_memory || is_among_first;
  request.start_ns = queues().timeline.earliest_start_ns(job.after);
  if (job.fiber) {
    request.parks_when_busy = queues().queue_count != 0 || queues().watch.has_shared_memory();
    request.park = [&job](Pause pause) {
      job.pause = pause;
      job.fiber->yield();
      return !job.gives_up;
    };
  }
  if (launch.prepare != nullptr) launch.prepare(request);
  LaunchResult result = runtime::launch(*launch.function, request);

  const std::size_t arguments = hash_of(launch);
  Launches::Seen seen{std::move(result.footprint), result.footprint_is_whole};
  if (request.wants_footprint && !result.touched.empty()) {
    const auto known = launches.by_arguments.find(arguments);
    if (seen.footprint.empty() && known != launches.by_arguments.end()) {
      seen = known->second;
    } else if (!seen.footprint.empty()) {
      if (launches.by_arguments.size() == kMostKnownFootprints) launches.by_arguments.clear();
      launches.by_arguments[arguments] = seen;
    }
    if (!seen.is_whole && (has_company || launches.use_shared_memory)) {
      Context::get().leave_unchecked("a missing synchronisation in the blocks that were not observed");
    }
  }
  footprint = std::move(seen.footprint);
  std::ranges::stable_sort(footprint, {}, &analysis::Use::allocation);  // Child launches add theirs at the end.
  // The timeline has a fixed cost of its own. With OpenCL's, a kernel's profiling times are as long as the report's.
  const device::Gpu& gpu = Context::get().gpu();
  const double launch_ns = activity.site->function.starts_with("cl") ? gpu.host.kernel_ns : gpu.dispatch.launch_ns;
  step.duration_ns = std::max(result.duration_ns - launch_ns, 0.0);
  step.device_ns = std::max(result.duration_ns - result.bus_ns - launch_ns, 0.0);
  step.share = result.device_share;
  find_run(launches, arguments, footprint, step);
  if (seen.is_whole) queues().pools.check(*activity.site, launch.arguments, footprint);
  note_kernel(activity, result.touched, footprint, seen.is_whole, step);
  return {.end = result.end, .touched = std::move(result.touched)};
}

}  // namespace stridescope::runtime
