// Graphs as a whole: their edges, their copies, and running them. Edge data only lets a kernel start early, so it is
// ignored; CUDA 12's calls of the same names have none.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

using std::size_t;

constexpr size_t kEdgeDataBytes = 8;

// Gives the count, or as many of the nodes as there is room for.
void list(const std::vector<Node*>& nodes, cudaGraphNode_t* out, void* edge_data, size_t* count) {
  const size_t room = out == nullptr ? 0 : at(count);
  for (size_t i = 0; i < room; ++i) out[i] = Handle{i < nodes.size() ? nodes[i] : nullptr};
  if (edge_data != nullptr) std::memset(edge_data, 0, room * kEdgeDataBytes);
  at(count) = out == nullptr ? nodes.size() : std::min(room, nodes.size());
}

template <class Predicate>
std::vector<Node*> nodes_where(const Graph& graph, Predicate predicate) {
  std::vector<Node*> nodes;
  std::ranges::copy_if(graph.nodes, std::back_inserter(nodes), predicate);
  return nodes;
}

void change_edges(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to, size_t count, bool add) {
  const auto& graph = lookup<Graph>(handle);
  const std::vector<Node*> first = graph.own_nodes(from, count), second = graph.own_nodes(to, count);
  for (size_t i = 0; i < count; ++i) {
    std::vector<Node*>& dependencies = second[i]->dependencies;
    require(add == (std::ranges::count(dependencies, first[i]) == 0));
    if (add) dependencies.push_back(first[i]);
    if (!add) std::erase(dependencies, first[i]);
  }
}

// Whether two graphs have the same shape, node for node in order of creation.
cudaGraphExecUpdateResultInfo compare(const Graph& old, const Graph& fresh) {
  if (old.nodes.size() != fresh.nodes.size()) return {cudaGraphExecUpdateErrorTopologyChanged};
  std::unordered_map<const Node*, Node*> twins;
  for (size_t i = 0; i < old.nodes.size(); ++i) twins[fresh.nodes[i]] = old.nodes[i];
  for (const Node* node : fresh.nodes) {
    const auto twin_of = [&](const Node* other) { return twins[other]; };
    if (!std::ranges::equal(node->dependencies, twins[node]->dependencies, {}, twin_of)) {
      return {cudaGraphExecUpdateErrorTopologyChanged, Handle{node}};
    }
    if (node->type() != twins[node]->type()) return {cudaGraphExecUpdateErrorNodeTypeChanged, Handle{node}};
  }
  return {cudaGraphExecUpdateSuccess};
}

void require_allocations_freed(const Graph& graph) {
  for (const Node* node : graph.nodes) {
    const auto* allocate = std::get_if<Allocate>(&node->work);
    if (allocate != nullptr && block_at(allocate->memory->pointer()).in_use) {
      refuse(cudaErrorInvalidValue, "memory that the graph's previous launch allocated has not been freed");
    }
  }
}

// Its allocations have fixed addresses, which two instances cannot share.
void claim_allocations(const std::shared_ptr<Graph>& instance) {
  struct Owners : std::map<const GraphMemory*, std::weak_ptr<Graph>> {};
  auto& owners = singleton<Owners>();
  std::erase_if(owners, [](const auto& entry) { return entry.second.expired(); });
  for (const Node* node : instance->nodes) {
    const auto* allocate = std::get_if<Allocate>(&node->work);
    if (allocate != nullptr && !owners.try_emplace(allocate->memory.get(), instance).second)
      refuse(cudaErrorNotSupported, "a graph that allocates can have only one instance at a time");
  }
}

}  // namespace

CUDART(cudaGraphCreate)(cudaGraph_t* graph, unsigned flags) {
  return api([&] {
    require(graph != nullptr && flags == 0);
    *graph = Handle{&create<Graph>()};
  });
}

CUDART(cudaGraphDestroy)(cudaGraph_t graph) {
  return api([&] { destroy<Graph>(graph); });
}

CUDART(cudaGraphClone)(cudaGraph_t* clone, cudaGraph_t original) {
  return api([&] {
    const auto& source = lookup<Graph>(original);
    auto& copy = create<Graph>();
    copy.copy(source);
    at(clone) = Handle{&copy};
  });
}

CUDART(cudaGraphNodeFindInClone)(cudaGraphNode_t* node, cudaGraphNode_t original, cudaGraph_t clone) {
  return api([&] { at(node) = Handle{&lookup<Graph>(clone).copy_of(original)}; });
}

CUDART(cudaGraphGetNodes)(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return api([&] { list(lookup<Graph>(graph).nodes, nodes, nullptr, count); });
}

CUDART(cudaGraphGetRootNodes)(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  const auto is_root = [](const Node* node) { return node->dependencies.empty(); };
  return api([&] { list(nodes_where(lookup<Graph>(graph), is_root), nodes, nullptr, count); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from,
                                                             cudaGraphNode_t* to, void* edge_data, size_t* count) {
  return api([&] {
    std::vector<Node*> first, second;
    for (Node* node : lookup<Graph>(graph).nodes) {
      first.insert(first.end(), node->dependencies.begin(), node->dependencies.end());
      second.resize(first.size(), node);
    }
    size_t room = at(count);
    list(first, from, edge_data, &room);
    list(second, to, nullptr, count);
  });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from,
                                                               cudaGraphNode_t* to, size_t* count) {
  return stridescope_cudaGraphGetEdges(graph, from, to, nullptr, count);
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                                                        void* edge_data, size_t* count) {
  return api([&] { list(lookup<Node>(node).dependencies, nodes, edge_data, count); });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                                                          size_t* count) {
  return stridescope_cudaGraphNodeGetDependencies(node, nodes, nullptr, count);
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphNodeGetDependentNodes(cudaGraphNode_t handle,
                                                                          cudaGraphNode_t* nodes, void* edge_data,
                                                                          size_t* count) {
  return api([&] {
    const auto& node = lookup<Node>(handle);
    const auto depends = [&](const Node* other) { return std::ranges::count(other->dependencies, &node) != 0; };
    list(nodes_where(*node.graph, depends), nodes, edge_data, count);
  });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphNodeGetDependentNodes(cudaGraphNode_t node,
                                                                            cudaGraphNode_t* nodes, size_t* count) {
  return stridescope_cudaGraphNodeGetDependentNodes(node, nodes, nullptr, count);
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                                    const cudaGraphNode_t* to,
                                                                    const void* /*edge_data*/, size_t count) {
  return api([&] { change_edges(graph, from, to, count, true); });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                                      const cudaGraphNode_t* to, size_t count) {
  return stridescope_cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                                       const cudaGraphNode_t* to,
                                                                       const void* /*edge_data*/, size_t count) {
  return api([&] { change_edges(graph, from, to, count, false); });
}
STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                                         const cudaGraphNode_t* to, size_t count) {
  return stridescope_cudaGraphRemoveDependencies(graph, from, to, nullptr, count);
}

CUDART(cudaGraphDebugDotPrint)(cudaGraph_t handle, const char* path, unsigned /*flags*/) {
  return api([&] {
    const auto& graph = lookup<Graph>(handle);
    std::ofstream file(&at(path));
    file << "digraph dot {\n";
    for (const Node* node : graph.nodes) {
      file << fmt::format("  n{} [label=\"{}\"];\n", address_of(node), node->label());
      for (const Node* first : node->dependencies)
        file << fmt::format("  n{} -> n{};\n", address_of(first), address_of(node));
    }
    require(!(file << "}\n").flush().fail(), cudaErrorOperatingSystem);
  });
}

CUDART(cudaGraphInstantiateWithFlags)(cudaGraphExec_t* handle, cudaGraph_t graph, unsigned long long flags) {
  return api([&] {
    const auto& source = lookup<Graph>(graph);
    source.in_order();
    runtime::new_queue_id();  // Its branches are as streams.
    const std::shared_ptr<Graph> instance = source.private_copy();
    claim_allocations(instance);
    at(handle) = Handle{&(create<ExecutableGraph>() = {instance, flags})};
  });
}

CUDART(cudaGraphInstantiateWithParams)(cudaGraphExec_t* executable, cudaGraph_t graph,
                                       cudaGraphInstantiateParams* parameters) {
  if (parameters == nullptr) return api([] { refuse(); });
  const cudaError_t error = stridescope_cudaGraphInstantiateWithFlags(executable, graph, parameters->flags);
  parameters->errNode_out = nullptr;
  parameters->result_out = error == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
  return error;
}

CUDART(cudaGraphExecGetFlags)(cudaGraphExec_t executable, unsigned long long* flags) {
  return api([&] { at(flags) = lookup<ExecutableGraph>(executable).flags; });
}

CUDART(cudaGraphExecUpdate)(cudaGraphExec_t executable, cudaGraph_t handle, cudaGraphExecUpdateResultInfo* result) {
  return api([&] {
    const Graph& old = *lookup<ExecutableGraph>(executable).graph;
    const auto& graph = lookup<Graph>(handle);
    at(result) = compare(old, graph);
    // Programs try this and instantiate afresh if it fails, so it is no mistake.
    if (result->result != cudaGraphExecUpdateSuccess) {
      throw Refused{.code = cudaErrorGraphExecUpdateFailure, .is_reported = true};
    }
    const std::shared_ptr<Graph> fresh = graph.private_copy();
    for (size_t i = 0; i < old.nodes.size(); ++i) old.nodes[i]->work = fresh->nodes[i]->work;
  });
}

CUDART(cudaGraphExecDestroy)(cudaGraphExec_t executable) {
  return api([&] { destroy<ExecutableGraph>(executable); });
}

CUDART(cudaGraphUpload)(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  return api([&] { lookup<ExecutableGraph>(executable).is_uploaded = true; });
}

CUDART(cudaGraphLaunch)(cudaGraphExec_t executable, cudaStream_t stream) {
  return api([&] {
    auto& launched = lookup<ExecutableGraph>(executable);
    if (!find_stream(stream).capture) {
      if ((launched.flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) == 0) require_allocations_freed(*launched.graph);
      runtime::note_graph_launch(std::exchange(launched.is_uploaded, true) ? 0 : launched.graph->nodes.size());
    }
    submit(stream, ChildGraph{launched.graph});
  });
}

}  // namespace stridescope::cuda
