#include "frontends/cuda/core/work.hpp"

#include <utility>

#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/graph.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

class Queuer {
 public:
  explicit Queuer(Destination destination) : to_(std::move(destination)) {}

  runtime::Ticket operator()(Nothing /*nothing*/) { return queue({}); }
  runtime::Ticket operator()(KernelCall& call) { return queue(lower(std::move(call))); }
  runtime::Ticket operator()(runtime::LibraryCall& call) { return queue({std::move(call)}); }
  runtime::Ticket operator()(const Fill& fill) { return queue({lower(fill)}); }
  runtime::Ticket operator()(const ChildGraph& child) { return child.graph->queue(std::move(to_)); }

  // Outside a graph, the driver passes pageable memory through buffers of its own.
  runtime::Ticket operator()(const Copy& copy) {
    runtime::Copy lowered = lower(copy);
    lowered.is_staged = to_.node_site == nullptr;
    return queue({std::move(lowered)});
  }

  runtime::Ticket operator()(const HostCall& call) {
    return queue({runtime::HostFunction{[call] {
      flush_printed();
      call.fn(call.userData);
    }}});
  }

  runtime::Ticket operator()(const EventRecord& record) {
    return record.event->ticket =
               queue({runtime::Marker{.is_timed = (record.event->flags & cudaEventDisableTiming) == 0}});
  }

  runtime::Ticket operator()(const EventWait& wait) {
    to_.after.push_back(wait.event->ticket);
    return queue({});
  }

  runtime::Ticket operator()(const Allocate& allocate) {
    void* const pointer = allocate.memory->pointer();
    block_at(pointer).in_use = true;
    return queue({runtime::Lifetime{address_of(pointer), true,
                                    [memory = allocate.memory] { set_usable(block_at(memory->pointer()), true); }}});
  }

  runtime::Ticket operator()(const Free& free) {
    MemoryObject& block = block_to_free(free.pointer);
    block.in_use = false;
    block.is_being_freed = block.source != MemoryObject::Source::graph;
    return queue({runtime::Lifetime{address_of(free.pointer), false, [pointer = free.pointer] {
                                      MemoryObject* const freed = block_holding(pointer);
                                      if (freed != nullptr)
                                        freed->source == MemoryObject::Source::graph ? set_usable(*freed, false)
                                                                                     : release(*freed);
                                    }}});
  }

 private:
  runtime::Ticket queue(runtime::Command command) { return queue_command(std::move(command), std::move(to_)); }

  Destination to_;
};

}  // namespace

GraphMemory::GraphMemory(std::uint64_t size)
    : pointer_(pointer_to(allocate(size, MemoryObject::Source::graph).allocation->address)) {}

// Memory that a launch of the graph left allocated is the program's to free.
GraphMemory::~GraphMemory() {
  MemoryObject* block = block_of(Context::get().memory().nearest(address_of(pointer_)));
  if (block == nullptr) return;  // The device was reset.
  block->source = MemoryObject::Source::device;
  if (!block->in_use && runtime::is_idle()) release(*block);
}

void check_work(const Work& work) {
  if (const auto* call = std::get_if<KernelCall>(&work)) check(*call);
  if (const auto* copy = std::get_if<Copy>(&work)) lower(*copy);
  if (const auto* fill = std::get_if<Fill>(&work)) lower(*fill);
  if (const auto* host = std::get_if<HostCall>(&work)) require(host->fn != nullptr);
}

runtime::Ticket queue_work(Work work, Destination destination) {
  return std::visit(Queuer(std::move(destination)), work);
}

runtime::Ticket queue_command(runtime::Command command, Destination destination) {
  command.queue = destination.queue;
  command.is_in_graph = destination.node_site != nullptr;
  command.site = destination.node_site;
  if (!command.is_cancelled) command.is_cancelled = [] { return singleton<DeviceState>().failure != cudaSuccess; };
  return runtime::submit(std::move(command), std::move(destination.after));
}

}  // namespace stridescope::cuda
