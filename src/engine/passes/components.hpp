#pragma once

#include <cstdint>
#include <vector>

namespace stridescope::engine {

using Graph = std::vector<std::vector<std::uint32_t>>;

// The strongly connected components of a graph, each before those that it leads to. A component begins with the node
// by which a search from node 0 enters it.
std::vector<std::vector<std::uint32_t>> components_in_order(const Graph& successors);

}  // namespace stridescope::engine
