#include "runtime/queues/job.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/interruption.hpp"
#include "runtime/queues/kernels.hpp"
#include "runtime/queues/queue.hpp"
#include "runtime/queues/state.hpp"
#include "runtime/queues/transfers.hpp"

namespace stridescope::runtime {
namespace {

using analysis::UseKind;
using profile::WorkKind;

struct Activities {
  std::deque<Activity> all;
  std::map<std::tuple<const CallSite*, WorkKind, std::string_view>, const Activity*> by_place;
};

Activities& activities() {
  static auto* const known = new Activities;
  return *known;
}

using Ranges = std::vector<analysis::AddressRange>;

struct Pieces {
  engine::Allocation* allocation = nullptr;
  Ranges read, written;
};

void add_pieces(const std::vector<MemoryRange>& ranges, Ranges Pieces::* kind,
                std::map<std::uint32_t, Pieces>& by_allocation) {
  for (const auto& [address, bytes, runs, pitch] : ranges) {
    engine::Allocation* const allocation = Context::get().memory().find(address);
    if (allocation == nullptr || bytes == 0) continue;
    Ranges& pieces = by_allocation.try_emplace(allocation->id, Pieces{allocation}).first->second.*kind;
    if (pitch <= bytes) pieces.push_back({address, address + (runs - 1) * pitch + bytes});
    for (std::uint64_t run = 0; pitch > bytes && run < runs; ++run)
      pieces.push_back({address + run * pitch, address + run * pitch + bytes});
  }
}

std::shared_ptr<const analysis::ByteSet> union_of(Ranges ranges) {
  std::ranges::sort(ranges, {}, &analysis::AddressRange::begin);
  const auto bytes = std::make_shared<analysis::ByteSet>();
  std::uint64_t reached = 0;
  for (const auto& [begin, end] : ranges) {
    if (end > reached) bytes->append({std::max(begin, reached), end});
    reached = std::max(reached, end);
  }
  return bytes;
}

class Performer {
 public:
  explicit Performer(Job& job)
      : job_(job), step_{.kind = job.ticket->activity->kind, .is_in_graph = job.command.is_in_graph} {}

  void perform() {
    result_.was_cancelled = job_.command.is_cancelled && job_.command.is_cancelled();
    if (result_.was_cancelled) {
      step_.kind = WorkKind::marker;
    } else {
      std::visit(*this, job_.command.work);
    }
    Queues& all = queues();
    ++job_.ticket->activity->count;
    all.synchronization.add(job_.ticket, footprint_);
    for (const analysis::Use& use : footprint_) all.watch.changed(use.allocation);
    all.timeline.place(std::move(step_), job_.after, *job_.ticket);
    if (was_interrupted()) complete_record();
    end_if_interrupted();
    result_.site = job_.ticket->activity->site;
    if (job_.command.ended) job_.command.ended(result_);
  }

  void operator()(const Marker& marker) { step_.is_timed = marker.is_timed; }
  void operator()(const HostFunction& /*function*/) {}
  void operator()(const Copy& copy) { run(copy, job_.ticket, step_, footprint_); }
  void operator()(const Fill& fill) { run(fill, job_.ticket, step_, footprint_); }
  void operator()(KernelLaunch& launch) { result_ = run(launch, job_, step_, footprint_); }

  void operator()(const LibraryCall& call) {
    call.compute();
    use(call.reads, call.writes);
    step_.duration_ns = step_.device_ns = std::max(call.duration_ns - Context::get().gpu().dispatch.launch_ns, 0.0);
    note_kernel(*job_.ticket->activity, result_.touched, footprint_, true, step_);
  }

  // Whatever uses the memory must lie between the two.
  void operator()(const Lifetime& lifetime) {
    if (lifetime.begins && lifetime.apply) lifetime.apply();
    if (const engine::Allocation* allocation = Context::get().memory().find(lifetime.address)) {
      use({}, {{allocation->address, allocation->size}});
    }
    if (lifetime.begins) return;
    queues().synchronization.check(*job_.ticket, std::exchange(footprint_, {}));
    lifetime.apply();
  }

  void operator()(const Prefetch& prefetch) {
    const engine::Allocation* const allocation = Context::get().memory().find(prefetch.range.address);
    if (allocation == nullptr) return;
    const analysis::AddressRange range{prefetch.range.address, prefetch.range.address + prefetch.range.bytes};
    ManagedPages::Moved moved;
    if (prefetch.to_device) queues().managed.to_device(*allocation, range, false, moved);
    step_.bytes = prefetch.to_device ? moved.bytes : queues().managed.to_host(*allocation, range, false);
    step_.to_host = !prefetch.to_device;
    queues().watch.changed(allocation->id);
  }

 private:
  // A batch has thousands of ranges in one allocation, which become one use.
  void use(const std::vector<MemoryRange>& reads, const std::vector<MemoryRange>& writes) {
    std::map<std::uint32_t, Pieces> by_allocation;
    add_pieces(reads, &Pieces::read, by_allocation);
    add_pieces(writes, &Pieces::written, by_allocation);
    for (auto& [id, pieces] : by_allocation) {
      result_.touched.push_back({pieces.allocation, !pieces.read.empty(), !pieces.written.empty()});
      if (!pieces.read.empty()) footprint_.push_back({id, UseKind::read, union_of(std::move(pieces.read))});
      if (!pieces.written.empty()) footprint_.push_back({id, UseKind::write, union_of(std::move(pieces.written))});
    }
  }

  Job& job_;
  analysis::TimelineStep step_;
  analysis::Footprint footprint_;
  Result result_;
};

}  // namespace

const Activity& activity_of(const CallSite& site, WorkKind kind, const Work& work) {
  const auto* const launch = std::get_if<KernelLaunch>(&work);
  const auto* const call = std::get_if<LibraryCall>(&work);
  const std::string_view key = launch != nullptr ? launch->function->kernel().symbol
                               : call != nullptr ? call->name
                                                 : std::string_view();
  auto& [all, by_place] = activities();
  if (const auto known = by_place.find({&site, kind, key}); known != by_place.end()) return *known->second;
  Activity& made =
      all.emplace_back(Activity{static_cast<std::uint32_t>(all.size() + 1), &site, kind, std::string(key)});
  if (launch != nullptr) {
    made.symbol = std::exchange(made.name, launch->function->name());
    made.may_wait = std::ranges::count(analysis::polling_sites(launch->function->kernel()), true) != 0;
  }
  by_place[{&site, kind, launch != nullptr ? made.symbol : made.name}] = &made;
  return made;
}

const Activity& activity_with(std::uint32_t id) { return activities().all[id - 1]; }

WorkKind kind_of(const Work& work) {
  if (const auto* copy = std::get_if<Copy>(&work)) return kind_of(*copy);
  if (std::holds_alternative<KernelLaunch>(work) || std::holds_alternative<LibraryCall>(work)) return WorkKind::kernel;
  if (std::holds_alternative<Fill>(work)) return WorkKind::fill;
  if (std::holds_alternative<HostFunction>(work)) return WorkKind::host_function;
  return std::holds_alternative<Prefetch>(work) ? WorkKind::migration : WorkKind::marker;
}

bool points_to_shared_memory(const KernelLaunch& launch) {
  const auto is_shared = [](std::uint64_t address) {
    const engine::Allocation* allocation = Context::get().memory().find(address);
    return allocation != nullptr && allocation->is_shared_with_host();
  };
  const std::size_t bytes = queues().watch.has_shared_memory() ? launch.arguments.size() : 0;
  for (std::uint64_t offset = 0, word = 0; offset + sizeof word <= bytes; offset += sizeof word) {
    std::memcpy(&word, &launch.arguments[offset], sizeof word);
    if (is_shared(word)) return true;
  }
  return std::ranges::any_of(launch.function->kernel().variables, is_shared, &engine::Variable::address);
}

void perform(Job& job) { Performer(job).perform(); }

}  // namespace stridescope::runtime
