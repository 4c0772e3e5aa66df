#include "report/html/flame_graph.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::CallNode;
using profile::CodeKind;

constexpr double kSmallestShareDrawn = 0.003;
constexpr int kMostDepth = 48;

// The calls of one function from all the lines of its caller.
struct Bar {
  int function = 0;
  double seconds = 0;
  std::map<int, std::size_t> callees;  // Bars, by function.
};

// The first is the whole run. A function that calls itself stays one bar.
std::vector<Bar> bars_of(const profile::Clock& clock) {
  std::vector<Bar> bars(1);
  std::vector<std::size_t> places, above(1);
  for (const CallNode& node : clock.calls) {
    const std::size_t caller = node.caller == CallNode::kRoot ? 0 : places.at(node.caller);
    const bool recurses = caller != 0 && bars[caller].function == node.function;
    places.push_back(recurses ? caller : bars[caller].callees.try_emplace(node.function, bars.size()).first->second);
    if (places.back() == bars.size()) {
      bars.push_back({node.function});
      above.push_back(caller);
    }
    bars[places.back()].seconds += node.seconds;
  }
  for (std::size_t bar = bars.size(); bar-- > 1;) bars[above[bar]].seconds += bars[bar].seconds;
  return bars;
}

std::string_view style_of(CodeKind kind) {
  if (kind == CodeKind::kernel || kind == CodeKind::page_fault) return "in-kernel";
  return kind == CodeKind::unseen ? "unseen" : "modelled";
}

Markup callees_html(const profile::CpuTime& time, const std::vector<Bar>& bars, const Bar& caller, int depth) {
  std::vector<const Bar*> callees;
  for (const auto& [function, bar] : caller.callees) callees.push_back(&bars[bar]);
  std::ranges::stable_sort(callees, std::ranges::greater(), &Bar::seconds);
  Markup html;
  for (const Bar* bar : callees) {
    const double share = bar->seconds / bars.front().seconds;
    if (!(share >= kSmallestShareDrawn) || depth == kMostDepth) break;
    const profile::CpuFunction& function = time.functions.at(bar->function);
    html.add(R"html(<li style="width:{:.2f}%"><span class="{}" title="{}: {} ({})">{}</span>{}</li>)html",
             100 * bar->seconds / caller.seconds, style_of(function.kind), function.name, format_share(share),
             format_duration(bar->seconds * 1e9), function.name, callees_html(time, bars, *bar, depth + 1));
  }
  return html.empty() ? html : Markup("<ul>{}</ul>", html);
}

}  // namespace

Markup flame_graph(const profile::CpuTime& time) {
  if (!time.clock || time.clock->calls.empty()) return {};
  const std::vector<Bar> bars = bars_of(*time.clock);
  return Markup(
      R"(<figure class="flame" aria-label="Flame graph">{}<figcaption><b>Flame graph</b> Each function is as wide as its )"
      R"(time, and stands below its caller: <span class="modelled">modelled</span> <span class="unseen">not modelled</span> )"
      R"(<span class="in-kernel">kernel</span></figcaption></figure>)",
      callees_html(time, bars, bars.front(), 0));
}

}  // namespace stridescope::report
