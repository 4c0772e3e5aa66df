#include "engine/passes/components.hpp"

#include <algorithm>

namespace stridescope::engine {

// Tarjan's algorithm, with its own stack since a kernel may have more blocks than the host has frames.
std::vector<std::vector<std::uint32_t>> components_in_order(const Graph& successors) {
  constexpr std::uint32_t kUnseen = 0, kDone = ~0U;
  struct Visit {
    std::uint32_t node, depth, next_edge = 0;
  };
  std::vector<std::vector<std::uint32_t>> ordered;
  std::vector<std::uint32_t> low(successors.size(), kUnseen), open;
  std::vector<Visit> visits;
  const auto enter = [&](std::uint32_t node) {
    open.push_back(node);
    low[node] = static_cast<std::uint32_t>(open.size());
    visits.push_back({node, low[node]});
  };
  for (std::uint32_t root = 0; root < successors.size(); ++root) {
    if (low[root] != kUnseen) continue;
    const auto earlier = static_cast<std::ptrdiff_t>(ordered.size());
    for (enter(root); !visits.empty();) {
      Visit& visit = visits.back();
      if (visit.next_edge < successors[visit.node].size()) {
        const std::uint32_t next = successors[visit.node][visit.next_edge];
        if (low[next] == kUnseen) {
          enter(next);
        } else {
          low[visit.node] = std::min(low[visit.node], low[next]);
          ++visit.next_edge;
        }
        continue;
      }
      if (low[visit.node] == visit.depth) {
        for (const std::uint32_t node : ordered.emplace_back(open.begin() + visit.depth - 1, open.end()))
          low[node] = kDone;
        open.resize(visit.depth - 1);
      }
      visits.pop_back();
    }
    // Nodes that node 0 does not lead to come last.
    std::reverse(ordered.begin() + earlier, ordered.end());
  }
  return ordered;
}

}  // namespace stridescope::engine
