#include "engine/passes/layout.hpp"

#include <numeric>
#include <unordered_map>

#include "engine/passes/components.hpp"
#include "support/error.hpp"

namespace stridescope::engine {
namespace {

constexpr unsigned kMaxLoopNesting = 200;

class Layout {
 public:
  explicit Layout(std::vector<IrBlock>& blocks) : blocks_(blocks) {}

  std::vector<std::uint32_t> order() {
    std::vector<std::uint32_t> all(blocks_.size());
    std::iota(all.begin(), all.end(), 0);
    place(all, 0);
    return std::move(order_);
  }

 private:
  // Places a region whose first block is its entry, ignoring jumps back to that. Returns whether it ended in a loop.
  bool place(const std::vector<std::uint32_t>& region, unsigned depth) {
    if (depth > kMaxLoopNesting) throw Error("loops nest more than {} deep", kMaxLoopNesting);
    std::unordered_map<std::uint32_t, std::uint32_t> position;
    for (std::uint32_t i = 1; i < region.size(); ++i) position[region[i]] = i;
    Graph graph(region.size());
    for (std::uint32_t i = 0; i < region.size(); ++i) {
      blocks_[region[i]].each_successor([&](std::uint32_t next) {
        if (const auto found = position.find(next); found != position.end()) graph[i].push_back(found->second);
      });
    }
    bool ended_in_loop = false;
    for (std::vector<std::uint32_t>& component : components_in_order(graph)) {
      for (std::uint32_t& node : component) node = region[node];
      ended_in_loop = component.size() > 1;
      if (ended_in_loop) {
        place_loop(component, depth + 1);
      } else {
        order_.push_back(component[0]);
      }
    }
    return ended_in_loop;
  }

  // Lanes that jump back early would run ahead of the rest, so they all go through one last block.
  void place_loop(const std::vector<std::uint32_t>& loop, unsigned depth) {
    const std::size_t first = order_.size();
    const bool ended_in_loop = place(loop, depth);
    const std::uint32_t header = loop[0];
    std::vector<std::uint32_t*> back_edges;
    for (std::size_t i = first; i < order_.size(); ++i) {
      blocks_[order_[i]].each_successor([&](std::uint32_t& next) {
        if (next == header) back_edges.push_back(&next);
      });
    }
    if (back_edges.size() == 1 && !ended_in_loop) return;
    const auto latch = static_cast<std::uint32_t>(blocks_.size());
    for (std::uint32_t* edge : back_edges) *edge = latch;
    const std::uint32_t site = blocks_[header].first_site;
    blocks_.push_back({.first_site = site, .end_site = site, .next = header});
    order_.push_back(latch);
  }

  std::vector<IrBlock>& blocks_;
  std::vector<std::uint32_t> order_;
};

}  // namespace

void order_blocks(IrFunction& function) {
  const std::vector<std::uint32_t> order = Layout(function.blocks).order();
  std::vector<std::uint32_t> position(order.size());
  std::vector<IrBlock> ordered;
  for (const std::uint32_t block : order) {
    position[block] = static_cast<std::uint32_t>(ordered.size());
    ordered.push_back(std::move(function.blocks[block]));
  }
  for (IrBlock& block : ordered) block.each_successor([&](std::uint32_t& next) { next = position[next]; });
  function.blocks = std::move(ordered);
}

}  // namespace stridescope::engine
