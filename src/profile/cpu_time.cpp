#include "profile/cpu_time.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "support/error.hpp"

namespace stridescope::profile {
namespace {

// Gives each part's place among the items, where it is appended or added to the item with its key.
template <class Item>
std::vector<int> merge_by(std::vector<Item>& items, const std::vector<Item>& parts, const auto& key_of,
                          const auto& add) {
  std::map<decltype(key_of(parts.front())), int> known;
  for (std::size_t i = 0; i < items.size(); ++i) known.emplace(key_of(items[i]), i);
  std::vector<int> places;
  for (const Item& part : parts) {
    const auto [entry, fresh] = known.try_emplace(key_of(part), items.size());
    fresh ? items.push_back(part) : add(items[entry->second], part);
    places.push_back(entry->second);
  }
  return places;
}

void add_loop(CpuLoop& loop, const CpuLoop& part) {
  for (const auto figure :
       {&CpuLoop::turns, &CpuLoop::entries, &CpuLoop::compute_cycles, &CpuLoop::stall_cycles,
        &CpuLoop::branch_miss_cycles, &CpuLoop::chain_cycles, &CpuLoop::vector_cycles, &CpuLoop::seconds}) {
    loop.*figure += part.*figure;
  }
}

void check_calls(const CpuTime& time) {
  for (int node = 0; time.clock && node < std::ssize(time.clock->calls); ++node) {
    const CallNode& call = time.clock->calls[node];
    if (call.caller < CallNode::kRoot || call.caller >= node || call.function < 0 ||
        call.function >= std::ssize(time.functions)) {
      throw Error("cpu.clock.calls[{}] names a caller or a function that the profile does not have", node);
    }
  }
}

}  // namespace

void CpuTime::merge(const CpuTime& other) {
  check_calls(other);
  merge_by(loops, other.loops, [](const CpuLoop& loop) { return loop.where; }, add_loop);
  merge_by(
      branches, other.branches, [](const CpuBranch& branch) { return branch.where; },
      [](CpuBranch& branch, const CpuBranch& part) {
        branch.executions += part.executions;
        branch.misses += part.misses;
      });
  if (!other.clock) return;
  const std::vector<int> places = merge_by(
      functions, other.functions,
      [](const CpuFunction& each) { return std::tuple(each.name, each.library, each.kind); },
      [](CpuFunction&, const CpuFunction&) {});
  if (!clock) clock.emplace();
  for (const auto figure : {&Clock::seconds, &Clock::samples, &Clock::page_faults, &Clock::faulted_bytes})
    *clock.*figure += *other.clock.*figure;
  const int first = static_cast<int>(clock->calls.size());
  for (CallNode call : other.clock->calls) {
    call.function = places[call.function];
    if (call.caller != CallNode::kRoot) call.caller += first;
    clock->calls.push_back(std::move(call));
  }
  rank_functions();
}

void CpuTime::rank_functions() {
  if (!clock) return;
  for (CpuFunction& function : functions) function.time_share = function.total_share = 0;
  std::vector<CallNode>& calls = clock->calls;
  // A function that calls itself counts once for each sample.
  std::vector<int> counted_for(functions.size(), CallNode::kRoot);
  for (int node = 0; node < std::ssize(calls) && clock->seconds > 0; ++node) {
    const double share = calls[node].seconds / clock->seconds;
    functions[calls[node].function].time_share += share;
    for (std::int64_t above = node; above != CallNode::kRoot && share > 0; above = calls[above].caller) {
      const int function = calls[above].function;
      if (counted_for[function] != node) functions[function].total_share += share;
      counted_for[function] = node;
    }
  }

  std::vector<int> order(functions.size()), places(functions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int i) { return std::tuple(-functions[i].time_share, -functions[i].total_share, i); });
  std::vector<CpuFunction> ranked;
  for (const int i : order) {
    places[i] = static_cast<int>(ranked.size());
    ranked.push_back(std::move(functions[i]));
  }
  functions = std::move(ranked);
  for (CallNode& call : calls) call.function = places[call.function];
}

}  // namespace stridescope::profile
