#include <fmt/core.h>

#include <algorithm>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

const profile::Deadlock& details_of(const profile::Fault* fault) { return std::get<profile::Deadlock>(fault->details); }

bool spins(const profile::Fault* fault) { return details_of(fault).wait == profile::Wait::loop; }

std::string remedy(const std::vector<const profile::Fault*>& waits, const Terms& terms) {
  const double blocks = details_of(waits.front()).blocks, resident = details_of(waits.front()).resident_blocks;
  if (!spins(waits.front())) return fmt::format("Make every {} that a barrier counts on reach it.", terms.thread);
  if (blocks > resident) {
    return fmt::format(
        "Only {} of the {} {}s fit on the device at once, and the rest start when those end. Launch no "
        "more than fit, or wait only for {}s that have started.",
        format_count(resident), format_count(blocks), terms.block, terms.block);
  }
  return fmt::format(
      "Make sure that the {} that ends the wait gets there without waiting itself, and that every path "
      "releases the lock.",
      terms.thread);
}

// One finding for each kernel, on a polling loop if there is one: barriers then only wait for the pollers.
Findings find(const Context& context) {
  std::map<std::string, std::vector<const profile::Fault*>> kernels;
  for (const profile::Fault& fault : context.profile().faults) {
    if (fault.rule() == Rule::deadlock) kernels[fault.symbol].push_back(&fault);
  }
  Findings findings;
  for (auto& [symbol, waits] : kernels) {
    std::ranges::stable_partition(waits, spins);
    const Terms& terms = terms_for(context, symbol);
    profile::Finding finding{
        .rule = Rule::deadlock, .severity = profile::Severity::error, .symbol = symbol, .where = waits.front()->where};
    std::string who;
    for (const profile::Fault* wait : waits) {
      who += fmt::format("{}{} {} on {} (such as {})", who.empty() ? "" : "; ",
                         counted(static_cast<double>(wait->count), terms.thread), spins(wait) ? "looping" : "waiting",
                         line_beside(context, wait->where, finding), thread_of(details_of(wait).by, terms));
      if (wait != waits.front()) finding.related.push_back(wait->where);
    }
    finding.message =
        fmt::format("The launch can make no progress: {}. A device would hang; here the launch failed.", who);
    finding.fix.text = remedy(waits, terms);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition deadlock_rule = {Rule::deadlock, "A launch can make no progress.", find};

}  // namespace stridescope::advice
