#include "advice/library_chains.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "advice/replayed.hpp"
#include "advice/wording.hpp"

namespace stridescope::advice {
namespace {

profile::Finding joined(const Findings& links) {
  profile::Finding chain = std::ranges::max(links, {}, &profile::Finding::cost_share);
  if (links.size() == 1) return chain;
  chain.message = fmt::format(
      "At {} places, a kernel of this line loads what the one before it has just stored. Each step is a launch and a "
      "trip through memory, where within one kernel the values stay in registers.",
      links.size());
  chain.fix.replay = fmt::format("The share is the sum of {} replays, each of two kernels as one. The best: {}.",
                                 links.size(), describe_change(*chain.fix.checked));
  chain.cost_share = 0;
  for (const profile::Finding& link : links) chain.cost_share += link.cost_share;
  return chain;
}

}  // namespace

Findings take_library_chains(Findings& findings, const Context& context) {
  const auto found = std::ranges::stable_partition(findings, [&](const profile::Finding& finding) {
    return finding.rule != Rule::unfused_kernels ||
           context.kernel(finding.symbol)->language != profile::Language::generated;
  });
  Findings links(std::make_move_iterator(found.begin()), std::make_move_iterator(found.end())), chains;
  findings.erase(found.begin(), found.end());
  apply_trials(links, context);
  std::map<SourceLine, Findings> by_line;
  for (profile::Finding& link : links) {
    if (link.fix.checked) by_line[link.where].push_back(std::move(link));
  }
  for (const auto& [where, of_line] : by_line) chains.push_back(joined(of_line));
  return chains;
}

}  // namespace stridescope::advice
