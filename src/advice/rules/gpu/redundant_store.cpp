#include <fmt/core.h>

#include <algorithm>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

double share_of_line(const Context& context, const profile::Fault& fault) {
  const profile::Kernel* kernel = context.kernel(fault.symbol);
  if (kernel == nullptr) return 0;
  const auto line = std::ranges::find_if(kernel->lines, [&](const profile::Line& candidate) {
    return candidate.where == fault.where && candidate.array == fault.array;
  });
  return line != kernel->lines.end() ? context.time_share(line->metrics) : 0;
}

// One finding for each array, since one guard cures all its stores.
Findings find(const Context& context) {
  const Findings lines = from_faults<profile::RedundantStore>(
      context, [&](const profile::Fault& fault, const profile::RedundantStore& store, const Terms& terms,
                   profile::Finding& finding) {
        const double stores = store.stores, repeats = store.repeats;
        const bool whole_grid = store.reach == profile::Reach::blocks;
        finding.severity = profile::Severity::warning;
        // The lanes of one warp share a request, so repeats among them cost nothing more.
        const double warps = store.reach == profile::Reach::lanes ? 1 : std::max(2.0, stores / (stores - repeats) / 32);
        finding.cost_share = share_of_line(context, fault) * (1 - 1 / warps);
        finding.message = fmt::format(
            "{} of this line's {} stores to {} write what another {} writes to the same address, as {} and {} do. The "
            "result is right, but those {}s only repeat one {}'s work.",
            format_count(repeats), format_count(stores), fault.array, terms.thread, thread_of(store.other, terms),
            thread_of(store.by, terms), terms.thread, terms.thread);
        finding.fix.text =
            fmt::format("Let one {0} of the {1} do the store, or give each {0} its own part of the work.", terms.thread,
                        whole_grid ? "launch" : terms.block);
      });

  Findings findings;
  for (const profile::Finding& line : lines) {
    const auto first = std::ranges::find_if(
        findings, [&](const auto& finding) { return finding.symbol == line.symbol && finding.array == line.array; });
    if (first == findings.end()) {
      findings.push_back(line);
    } else {
      first->cost_share += line.cost_share;
      first->related.push_back(line.where);
    }
  }
  return findings;
}

}  // namespace

extern const RuleDefinition redundant_store_rule = {Rule::redundant_store,
                                                    "Many threads store the same value to the same address.", find};

}  // namespace stridescope::advice
