// Adding, reading and changing the nodes of graphs.
#include <utility>

#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

using std::size_t;
using Kind = cudaMemcpyKind;
using NodeHandle = cudaGraphNode_t;

template <class Parameters>
KernelCall call_of(const Parameters& p) {
  return KernelCall::make(p.func, p.gridDim, p.blockDim, p.sharedMemBytes, p.kernelParams, p.extra);
}

ChildGraph child_of(cudaGraph_t graph) { return {lookup<Graph>(graph).private_copy()}; }

template <class Parameters>
Allocate allocation_of(Parameters& parameters) {
  require(parameters.bytesize != 0);
  const auto memory = std::make_shared<GraphMemory>(parameters.bytesize);
  parameters.dptr = memory->pointer();
  return {memory};
}

Free free_of(void* pointer) {
  require(block_at(pointer).source == MemoryObject::Source::graph);
  return {pointer};
}

Work work_of(cudaGraphNodeParams& p) {
  switch (p.type) {
    case cudaGraphNodeTypeEmpty: return Nothing{};
    case cudaGraphNodeTypeKernel: return call_of(p.kernel);
    case cudaGraphNodeTypeMemcpy: return p.memcpy.copyParams;
    case cudaGraphNodeTypeMemset:
      return Fill{p.memset.dst, p.memset.pitch, p.memset.value, p.memset.elementSize, p.memset.width, p.memset.height};
    case cudaGraphNodeTypeHost: return HostCall{p.host.fn, p.host.userData};
    case cudaGraphNodeTypeGraph: return child_of(p.graph.graph);
    case cudaGraphNodeTypeWaitEvent: return EventWait{share<Event>(p.eventWait.event)};
    case cudaGraphNodeTypeEventRecord: return EventRecord{share<Event>(p.eventRecord.event)};
    case cudaGraphNodeTypeMemAlloc: return allocation_of(p.alloc);
    case cudaGraphNodeTypeMemFree: return free_of(p.free.dptr);
    default: unsupported("A conditional or external-semaphore node of a graph");
  }
}

template <class T>
T& work_in(NodeHandle node) {
  return at(std::get_if<T>(&lookup<Node>(node).work));
}

Node& node_in(cudaGraphExec_t executable, NodeHandle original) {
  return lookup<ExecutableGraph>(executable).graph->copy_of(original);
}

}  // namespace

// Each kind of work can be added to a graph, and changed in a graph or an executable graph, from the same arguments.
#define STRIDESCOPE_LIST(...) __VA_ARGS__
#define STRIDESCOPE_NODE_CALLS(add, set, set_in_executable, parameters, work)                           \
  CUDART(add)(NodeHandle * node, cudaGraph_t graph, const NodeHandle* after, size_t count,              \
              STRIDESCOPE_LIST parameters) {                                                            \
    return api([&] { at(node) = add_node(graph, after, count, work); });                                \
  }                                                                                                     \
  CUDART(set)(NodeHandle node, STRIDESCOPE_LIST parameters) {                                           \
    return api([&] { lookup<Node>(node).replace(work); });                                              \
  }                                                                                                     \
  CUDART(set_in_executable)(cudaGraphExec_t executable, NodeHandle node, STRIDESCOPE_LIST parameters) { \
    return api([&] { node_in(executable, node).replace(work); });                                       \
  }

STRIDESCOPE_NODE_CALLS(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
                       (const cudaKernelNodeParams* kernel), call_of(at(kernel)))
STRIDESCOPE_NODE_CALLS(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
                       (const Copy* copy), at(copy))
STRIDESCOPE_NODE_CALLS(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D,
                       (void* to, const void* from, size_t bytes, Kind kind), flat_copy(to, from, bytes, kind))
STRIDESCOPE_NODE_CALLS(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
                       cudaGraphExecMemcpyNodeSetParamsToSymbol,
                       (const void* symbol, const void* from, size_t bytes, size_t offset, Kind kind),
                       copy_to_symbol(symbol, from, bytes, offset, kind))
STRIDESCOPE_NODE_CALLS(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
                       cudaGraphExecMemcpyNodeSetParamsFromSymbol,
                       (void* to, const void* symbol, size_t bytes, size_t offset, Kind kind),
                       copy_from_symbol(to, symbol, bytes, offset, kind))
STRIDESCOPE_NODE_CALLS(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
                       (const Fill* fill), at(fill))
STRIDESCOPE_NODE_CALLS(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
                       (const HostCall* call), at(call))
STRIDESCOPE_NODE_CALLS(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent,
                       cudaGraphExecEventRecordNodeSetEvent, (cudaEvent_t event), EventRecord{share<Event>(event)})
STRIDESCOPE_NODE_CALLS(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
                       (cudaEvent_t event), EventWait{share<Event>(event)})

CUDART(cudaGraphAddEmptyNode)(NodeHandle* node, cudaGraph_t graph, const NodeHandle* after, size_t count) {
  return api([&] { at(node) = add_node(graph, after, count, Nothing{}); });
}

CUDART(cudaGraphAddChildGraphNode)(NodeHandle* node, cudaGraph_t graph, const NodeHandle* after, size_t count,
                                   cudaGraph_t child) {
  return api([&] { at(node) = add_node(graph, after, count, child_of(child)); });
}
CUDART(cudaGraphExecChildGraphNodeSetParams)(cudaGraphExec_t executable, NodeHandle node, cudaGraph_t child) {
  return api([&] { node_in(executable, node).replace(child_of(child)); });
}

CUDART(cudaGraphAddMemAllocNode)(NodeHandle* node, cudaGraph_t graph, const NodeHandle* after, size_t count,
                                 cudaMemAllocNodeParams* parameters) {
  return api([&] { at(node) = add_node(graph, after, count, allocation_of(at(parameters))); });
}
CUDART(cudaGraphAddMemFreeNode)(NodeHandle* node, cudaGraph_t graph, const NodeHandle* after, size_t count,
                                void* pointer) {
  return api([&] { at(node) = add_node(graph, after, count, free_of(pointer)); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphAddNode(NodeHandle* node, cudaGraph_t graph,
                                                            const NodeHandle* after, const void* /*edge_data*/,
                                                            size_t count, cudaGraphNodeParams* parameters) {
  return api([&] { at(node) = add_node(graph, after, count, work_of(at(parameters))); });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphAddNode(NodeHandle* node, cudaGraph_t graph,
                                                              const NodeHandle* after, size_t count,
                                                              cudaGraphNodeParams* parameters) {
  return stridescope_cudaGraphAddNode(node, graph, after, nullptr, count, parameters);
}
CUDART(cudaGraphNodeSetParams)(NodeHandle node, cudaGraphNodeParams* parameters) {
  return api([&] { lookup<Node>(node).replace(work_of(at(parameters))); });
}
CUDART(cudaGraphExecNodeSetParams)(cudaGraphExec_t executable, NodeHandle node, cudaGraphNodeParams* parameters) {
  return api([&] { node_in(executable, node).replace(work_of(at(parameters))); });
}

CUDART(cudaGraphDestroyNode)(NodeHandle node) {
  return api([&] { lookup<Node>(node).graph->remove(lookup<Node>(node)); });
}

CUDART(cudaGraphNodeGetType)(NodeHandle node, cudaGraphNodeType* type) {
  return api([&] { at(type) = lookup<Node>(node).type(); });
}

CUDART(cudaGraphKernelNodeGetParams)(NodeHandle node, cudaKernelNodeParams* parameters) {
  return api([&] {
    auto& call = work_in<KernelCall>(node);
    std::vector<void*>& pointers = lookup<Node>(node).argument_pointers;
    pointers.clear();
    for (const auto& parameter : call.kernel->function().kernel().parameters)
      pointers.push_back(&call.arguments[parameter.offset]);
    at(parameters) = {const_cast<void*>(call.function), call.grid, call.block, static_cast<unsigned>(call.shared_bytes),
                      pointers.data()};
  });
}

CUDART(cudaGraphMemcpyNodeGetParams)(NodeHandle node, Copy* copy) {
  return api([&] { at(copy) = work_in<Copy>(node); });
}
CUDART(cudaGraphMemsetNodeGetParams)(NodeHandle node, Fill* fill) {
  return api([&] { at(fill) = work_in<Fill>(node); });
}
CUDART(cudaGraphHostNodeGetParams)(NodeHandle node, HostCall* call) {
  return api([&] { at(call) = work_in<HostCall>(node); });
}
CUDART(cudaGraphChildGraphNodeGetGraph)(NodeHandle node, cudaGraph_t* graph) {
  return api([&] { at(graph) = Handle{work_in<ChildGraph>(node).graph.get()}; });
}
CUDART(cudaGraphEventRecordNodeGetEvent)(NodeHandle node, cudaEvent_t* event) {
  return api([&] { at(event) = Handle{work_in<EventRecord>(node).event.get()}; });
}
CUDART(cudaGraphEventWaitNodeGetEvent)(NodeHandle node, cudaEvent_t* event) {
  return api([&] { at(event) = Handle{work_in<EventWait>(node).event.get()}; });
}
CUDART(cudaGraphMemFreeNodeGetParams)(NodeHandle node, void* pointer) {
  return api([&] { at(static_cast<void**>(pointer)) = work_in<Free>(node).pointer; });
}

CUDART(cudaGraphKernelNodeSetAttribute)(NodeHandle node, cudaKernelNodeAttrID id,
                                        const cudaKernelNodeAttrValue* value) {
  return api([&] {
    const cudaLaunchAttribute attribute{.id = id, .val = at(value)};
    work_in<KernelCall>(node).apply({&attribute, 1});
    lookup<Node>(node).attributes[id] = *value;
  });
}
CUDART(cudaGraphKernelNodeGetAttribute)(NodeHandle node, cudaKernelNodeAttrID id, cudaKernelNodeAttrValue* value) {
  return api([&] { at(value) = lookup<Node>(node).attributes[id]; });
}

CUDART(cudaGraphNodeSetEnabled)(cudaGraphExec_t executable, NodeHandle node, unsigned enabled) {
  return api([&] { node_in(executable, node).enabled = enabled != 0; });
}
CUDART(cudaGraphNodeGetEnabled)(cudaGraphExec_t executable, NodeHandle node, unsigned* enabled) {
  return api([&] { at(enabled) = node_in(executable, node).enabled ? 1 : 0; });
}

}  // namespace stridescope::cuda
