#include "analysis/gpu/cost/schedule/flow_graph.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace stridescope::analysis {
namespace {

using toolchain::CodeSection;
using toolchain::Instruction;

// BRA.DIV leads to a slow copy of a warp-wide instruction, for warps whose lanes have not come together.
bool is_never_taken(const Instruction& instruction) {
  return instruction.mnemonic() == "BRA" && instruction.has_modifier("DIV");
}

bool is_jump(const Instruction& instruction) {
  const std::string_view mnemonic = instruction.mnemonic();
  return (mnemonic == "BRA" || mnemonic == "BRX" || mnemonic == "JMP" || mnemonic == "JMX") &&
         !is_never_taken(instruction);
}

bool leaves(const Instruction& instruction) {
  const std::string_view mnemonic = instruction.mnemonic();
  return mnemonic == "EXIT" || mnemonic == "RET" || (mnemonic == "BPT" && instruction.has_modifier("TRAP"));
}

bool is_conditional(const Instruction& instruction) {
  const bool has_second_condition = instruction.mnemonic() == "BRA" && instruction.text.find(',') != std::string::npos;
  return instruction.predicated || has_second_condition;
}

std::vector<std::uint32_t> targets_of(const CodeSection& section, const Instruction& instruction) {
  std::vector<std::uint32_t> targets;
  if (!is_jump(instruction)) return targets;
  // An indirect branch lists its labels in a comment.
  const std::string_view text = instruction.text;
  for (std::size_t at = text.find(".L_"); at != std::string_view::npos; at = text.find(".L_", at + 1)) {
    const auto label = section.labels.find(text.substr(at, text.find_first_of("),\" ", at) - at));
    if (label != section.labels.end() && label->second < section.instructions.size()) targets.push_back(label->second);
  }
  return targets;
}

// A branch within one PTX instruction's code that leads to a helper, as a division's does for subnormal operands.
bool is_slow_path(const CodeSection& section, const Instruction& branch, std::uint32_t start, std::uint32_t end) {
  return std::any_of(&section.instructions[start], section.instructions.data() + end, [&](const Instruction& call) {
    const bool is_named_so = call.target.find("slowpath") != std::string::npos ||
                             call.target.find("mediumpath") != std::string::npos || call.target.ends_with("_full");
    return calls_helper(call) && (is_named_so || call.ptx_line == branch.ptx_line);
  });
}

// By their first instructions, which `successors` also hold.
std::map<std::uint32_t, FlowNode> reachable_nodes(const CodeSection& section, std::uint32_t entry) {
  const std::vector<Instruction>& code = section.instructions;
  std::set<std::uint32_t> starts{static_cast<std::uint32_t>(code.size())};
  for (std::uint32_t index = entry; index < code.size(); ++index) {
    if (is_jump(code[index]) || leaves(code[index])) starts.insert(index + 1);
    for (const std::uint32_t target : targets_of(section, code[index])) starts.insert(target);
  }
  std::map<std::uint32_t, FlowNode> nodes;
  for (std::vector pending{entry}; !pending.empty();) {
    const std::uint32_t first = pending.back();
    pending.pop_back();
    if (nodes.contains(first)) continue;
    FlowNode node{first, *starts.upper_bound(first)};
    const Instruction& last = code[node.end - 1];
    node.successors = targets_of(section, last);
    const bool falls_through = !(is_jump(last) || leaves(last)) || is_conditional(last);
    if (falls_through && node.end < code.size()) node.successors.push_back(node.end);
    if (node.successors.size() == 2) {
      const auto slow = std::ranges::find_if(node.successors, [&](std::uint32_t start) {
        return is_slow_path(section, last, start, *starts.upper_bound(start));
      });
      if (slow != node.successors.end()) node.successors.erase(slow);
    }
    pending.insert(pending.end(), node.successors.begin(), node.successors.end());
    nodes.emplace(first, std::move(node));
  }
  return nodes;
}

using Edges = std::vector<std::vector<std::uint32_t>>;

std::vector<std::uint32_t> reverse_postorder(const std::vector<FlowNode>& nodes) {
  std::vector<std::uint32_t> order;
  std::vector<bool> seen(nodes.size());
  seen[0] = true;
  for (std::vector<std::pair<std::uint32_t, std::size_t>> path{{0, 0}}; !path.empty();) {
    const std::uint32_t node = path.back().first;
    if (path.back().second == nodes[node].successors.size()) {
      order.push_back(node);
      path.pop_back();
    } else if (const std::uint32_t next = nodes[node].successors[path.back().second++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

// One pass is exact for reducible flow, where no edge back to a loop's header changes a dominator.
void find_dominators(std::vector<FlowNode>& nodes, const Edges& predecessors, const std::vector<std::uint32_t>& order,
                     const std::vector<std::uint32_t>& rank) {
  for (const std::uint32_t node : order) {
    std::uint32_t common = kNone;
    for (std::uint32_t other : predecessors[node]) {
      if (rank[other] >= rank[node]) continue;
      while (common != kNone && common != other) {
        std::uint32_t& later = rank[common] > rank[other] ? common : other;
        later = nodes[later].dominator;
      }
      common = other;
    }
    nodes[node].dominator = common;
  }
}

void find_loops(FlowGraph& graph, const Edges& predecessors, const std::vector<std::uint32_t>& order,
                const std::vector<std::uint32_t>& rank) {
  for (const std::uint32_t header : order) {
    std::vector<std::uint32_t> pending;
    std::ranges::copy_if(predecessors[header], std::back_inserter(pending),
                         [&](std::uint32_t node) { return rank[node] >= rank[header]; });
    if (pending.empty()) continue;
    const auto index = static_cast<std::uint32_t>(graph.loops.size());
    Loop loop{header, graph.nodes[header].loop, header};
    if (loop.parent != kNone) graph.loops[loop.parent].innermost = false;
    graph.nodes[header].loop = index;
    while (!pending.empty()) {
      const std::uint32_t node = pending.back();
      pending.pop_back();
      if (graph.nodes[node].loop == index || rank[node] < rank[header]) continue;
      graph.nodes[node].loop = index;
      loop.last_run = std::max(loop.last_run, node);
      pending.insert(pending.end(), predecessors[node].begin(), predecessors[node].end());
    }
    graph.loops.push_back(loop);
  }
}

}  // namespace

bool calls_helper(const Instruction& instruction) {
  return instruction.mnemonic() == "CALL" && instruction.target.find("__cuda_") != std::string::npos;
}

FlowGraph flow_graph(const CodeSection& section, std::uint32_t entry) {
  FlowGraph graph;
  std::map<std::uint32_t, FlowNode> nodes = reachable_nodes(section, entry);
  // Code that a function shares with an earlier one lies before its entry.
  graph.nodes.push_back(std::move(nodes.extract(entry).mapped()));
  for (auto& [first, node] : nodes) graph.nodes.push_back(std::move(node));
  std::map<std::uint32_t, std::uint32_t> index_of;
  for (const FlowNode& node : graph.nodes) index_of.emplace(node.first, index_of.size());

  Edges predecessors(graph.nodes.size());
  for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
    for (std::uint32_t& successor : graph.nodes[index].successors) {
      successor = index_of.at(successor);
      predecessors[successor].push_back(index);
    }
  }
  const std::vector<std::uint32_t> order = reverse_postorder(graph.nodes);
  std::vector<std::uint32_t> rank(order.size());
  for (std::uint32_t position = 0; position < order.size(); ++position) rank[order[position]] = position;
  find_dominators(graph.nodes, predecessors, order, rank);
  find_loops(graph, predecessors, order, rank);
  return graph;
}

}  // namespace stridescope::analysis
