#include "frontends/cuda/core/graph.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace stridescope::cuda {
namespace {

struct NodeKind {
  cudaGraphNodeType type;
  const char* label;
};

// In the order of Work's alternatives.
constexpr std::array<NodeKind, std::variant_size_v<Work>> kNodeKinds = {{
    {cudaGraphNodeTypeEmpty, "empty"},
    {cudaGraphNodeTypeKernel, "kernel"},
    {cudaGraphNodeTypeMemcpy, "copy"},
    {cudaGraphNodeTypeMemset, "fill"},
    {cudaGraphNodeTypeHost, "host function"},
    {cudaGraphNodeTypeGraph, "child graph"},
    {cudaGraphNodeTypeEventRecord, "event record"},
    {cudaGraphNodeTypeWaitEvent, "event wait"},
    {cudaGraphNodeTypeMemAlloc, "allocation"},
    {cudaGraphNodeTypeMemFree, "free"},
    {cudaGraphNodeTypeKernel, "library call"},
}};

}  // namespace

cudaGraphNodeType Node::type() const { return kNodeKinds[work.index()].type; }

std::string Node::label() const {
  const auto* call = std::get_if<KernelCall>(&work);
  return call != nullptr ? call->kernel->symbol : kNodeKinds[work.index()].label;
}

void Node::replace(Work other) {
  require(other.index() == work.index());
  if (auto* call = std::get_if<KernelCall>(&other)) call->cooperative = std::get<KernelCall>(work).cooperative;
  check_work(other);
  work = std::move(other);
}

Handle add_node(cudaGraph_t graph, const cudaGraphNode_t* dependencies, std::size_t count, Work work) {
  auto& owner = lookup<Graph>(graph);
  check_work(work);
  return {&owner.add(std::move(work), owner.own_nodes(dependencies, count))};
}

Graph::~Graph() {
  for (const Node* node : nodes) destroy<Node>(node);
}

Node& Graph::add(Work work, std::vector<Node*> dependencies) {
  auto& node = create<Node>();
  node.graph = this;
  node.site = &runtime::Call::site();
  node.work = std::move(work);
  node.dependencies = std::move(dependencies);
  nodes.push_back(&node);
  return node;
}

void Graph::remove(Node& node) {
  std::erase(nodes, &node);
  for (Node* other : nodes) std::erase(other->dependencies, &node);
  destroy<Node>(&node);
}

std::vector<Node*> Graph::own_nodes(const cudaGraphNode_t* handles, std::size_t count) const {
  require(count == 0 || handles != nullptr);
  std::vector<Node*> found;
  for (const void* handle : std::span(handles, count)) {
    found.push_back(&lookup<Node>(handle));
    require(found.back()->graph == this);
  }
  return found;
}

Node& Graph::copy_of(const void* original) const {
  const auto found = std::ranges::find(nodes, original, &Node::original);
  require(original != nullptr && found != nodes.end());
  return **found;
}

void Graph::copy(const Graph& other) {
  std::unordered_map<const Node*, Node*> copies;
  for (const Node* original : other.nodes) {
    Node& node = add(original->work, original->dependencies);
    if (auto* child = std::get_if<ChildGraph>(&node.work)) child->graph = child->graph->private_copy();
    node.original = original;
    node.site = original->site;
    node.attributes = original->attributes;
    copies[original] = &node;
  }
  for (Node* node : nodes) {
    for (Node*& dependency : node->dependencies) dependency = copies[dependency];
  }
}

std::shared_ptr<Graph> Graph::private_copy() const {
  auto& graph = create<Graph>();
  graph.copy(*this);
  return {&graph, [](const Graph* handle) { destroy<Graph>(handle); }};
}

std::vector<Node*> Graph::in_order() const {
  std::unordered_map<const Node*, std::vector<std::size_t>> dependents;
  std::vector<std::size_t> waiting_for(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    waiting_for[i] = nodes[i]->dependencies.size();
    for (const Node* dependency : nodes[i]->dependencies) dependents[dependency].push_back(i);
    if (waiting_for[i] == 0) ready.push(i);
  }
  std::vector<Node*> order;
  while (!ready.empty()) {
    order.push_back(nodes[ready.top()]);
    ready.pop();
    for (const std::size_t next : dependents[order.back()]) {
      if (--waiting_for[next] == 0) ready.push(next);
    }
  }
  if (order.size() != nodes.size()) refuse(cudaErrorInvalidValue, "the graph has a cycle");
  return order;
}

runtime::Ticket Graph::queue(Destination destination) {
  destination.after.push_back(latest_launch);
  std::unordered_map<const Node*, runtime::Ticket> ends;
  std::unordered_set<const Node*> followed;
  for (const Node* node : in_order()) {
    Destination own{destination.queue, node->dependencies.empty() ? destination.after : std::vector<runtime::Ticket>(),
                    node->site};
    for (const Node* earlier : node->dependencies) own.after.push_back(ends[earlier]);
    followed.insert(node->dependencies.begin(), node->dependencies.end());
    ends[node] = queue_work(node->enabled ? node->work : Nothing{}, std::move(own));
  }
  for (const Node* node : nodes) {
    if (!followed.contains(node)) destination.after.push_back(ends[node]);
  }
  destination.node_site = &runtime::Call::site();
  return latest_launch = queue_work(Nothing{}, std::move(destination));
}

}  // namespace stridescope::cuda
