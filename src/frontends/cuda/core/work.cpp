#include "frontends/cuda/core/work.hpp"

#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/graph.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

struct Runner {
  void operator()(const KernelCall& call) const { run(call); }
  void operator()(const Copy& copy) const { run(copy); }
  void operator()(const Fill& fill) const { run(fill); }
  void operator()(const ChildGraph& child) const { child.graph->run(); }
  void operator()(const EventRecord& record) const { record.event->time_ns = Context::get().now_ns(); }
  void operator()(const Allocate& allocate) const { block_at(allocate.memory->pointer()).in_use = true; }
  void operator()(const Free& free) const { free_pointer(free.pointer); }
  // All earlier work has run, so there is nothing to wait for.
  void operator()(const EventWait& /*wait*/) const {}
  void operator()(const Nothing& /*nothing*/) const {}
  void operator()(const HostCall& call) const {
    singleton<DeviceState>().flush_output();
    call_back([&] { call.fn(call.userData); });
  }
};

}  // namespace

GraphMemory::GraphMemory(std::uint64_t size)
    : pointer_(pointer_to(allocate(size, MemoryObject::Source::graph).allocation->address)) {}

// Memory that a launch of the graph left allocated is the program's to free.
GraphMemory::~GraphMemory() {
  MemoryObject* block = block_holding(pointer_);
  if (block == nullptr) return;  // The device was reset.
  block->source = MemoryObject::Source::device;
  if (!block->in_use) release(*block);
}

void check_work(const Work& work) {
  if (const auto* call = std::get_if<KernelCall>(&work)) check(*call);
  if (const auto* copy = std::get_if<Copy>(&work)) check(*copy);
  if (const auto* fill = std::get_if<Fill>(&work)) check(*fill);
  if (const auto* host = std::get_if<HostCall>(&work)) require(host->fn != nullptr);
}

void run_work(const Work& work) {
  if (singleton<DeviceState>().failure == cudaSuccess) std::visit(Runner{}, work);
}

}  // namespace stridescope::cuda
