// Graphs of work. An executable graph is a copy, and each of its launches queues a command for each node.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frontends/cuda/core/work.hpp"

namespace stridescope::cuda {

struct Node {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  cudaGraphNodeType type() const;
  std::string label() const;
  // With work of the same type.
  void replace(Work other);

  Graph* graph = nullptr;
  Work work;
  std::vector<Node*> dependencies;
  const Node* original = nullptr;  // The node that this is a copy of.
  const runtime::CallSite* site = nullptr;
  bool enabled = true;
  std::vector<void*> argument_pointers;  // What the program was last shown of a kernel's arguments.
  std::map<cudaLaunchAttributeID, cudaLaunchAttributeValue> attributes;
};

struct Graph {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  Node& add(Work work, std::vector<Node*> dependencies);
  void remove(Node& node);
  // The nodes behind some handles, which must be this graph's.
  std::vector<Node*> own_nodes(const cudaGraphNode_t* handles, std::size_t count) const;
  Node& copy_of(const void* original) const;

  // Makes this empty graph a copy of another.
  void copy(const Graph& other);
  // A copy that belongs to a node or an executable graph; its handle lasts as long as it does.
  std::shared_ptr<Graph> private_copy() const;

  // Dependencies come first, and otherwise older nodes. Refuses a graph with a cycle.
  std::vector<Node*> in_order() const;
  // Returns the end of all its nodes.
  runtime::Ticket queue(Destination destination);

  std::vector<Node*> nodes;  // In order of creation.
  runtime::Ticket latest_launch;
};

// Refuses work that the device would.
Handle add_node(cudaGraph_t graph, const cudaGraphNode_t* dependencies, std::size_t count, Work work);

struct ExecutableGraph {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  std::shared_ptr<Graph> graph;
  unsigned long long flags = 0;
  bool is_uploaded = false;
};

}  // namespace stridescope::cuda
