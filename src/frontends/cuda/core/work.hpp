// What can be queued in a stream or stand in a graph.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "frontends/cuda/core/kernel_call.hpp"
#include "frontends/cuda/core/transfers.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::cuda {

struct Event;
struct Graph;

struct Nothing {};
using HostCall = cudaHostNodeParams;

struct ChildGraph {
  std::shared_ptr<Graph> graph;
};

struct EventRecord {
  std::shared_ptr<Event> event;
};

struct EventWait {
  std::shared_ptr<Event> event;
};

// An allocation of a graph has one address for as long as the graph or a copy of it exists.
class GraphMemory {
 public:
  explicit GraphMemory(std::uint64_t size);
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;
  ~GraphMemory();

  void* pointer() const { return pointer_; }

 private:
  void* pointer_;
};

struct Allocate {
  std::shared_ptr<GraphMemory> memory;
};

struct Free {
  void* pointer = nullptr;
};

using Work = std::variant<Nothing, KernelCall, Copy, Fill, HostCall, ChildGraph, EventRecord, EventWait, Allocate, Free,
                          runtime::LibraryCall>;

// Where work goes.
struct Destination {
  std::uint32_t queue = runtime::kDefaultQueue;
  std::vector<runtime::Ticket> after;
  const runtime::CallSite* node_site = nullptr;  // Set in a graph: the call that made the node.
};

// Refuses what the device would, for work that is to run later.
void check_work(const Work& work);
// Refuses likewise. The work does nothing if a kernel has failed by its turn.
runtime::Ticket queue_work(Work work, Destination destination);
runtime::Ticket queue_command(runtime::Command command, Destination destination);

}  // namespace stridescope::cuda
