#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/fault_findings.hpp"
#include "advice/wait_chains.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

const profile::Deadlock& details_of(const profile::Fault* fault) { return std::get<profile::Deadlock>(fault->details); }

bool spins(const profile::Fault* fault) { return details_of(fault).wait == profile::Wait::loop; }

// Wrong bytes explain the other waits best, then missing arrivals, then a polling loop. Barriers only wait for those.
int rank_of(const profile::Fault* fault) {
  const profile::Deadlock& wait = details_of(fault);
  if (wait.wait != profile::Wait::mbarrier) return spins(fault) ? 3 : 4;
  return wait.missing_bytes != 0 ? 0 : (wait.missing_arrivals != wait.expected_arrivals ? 1 : 2);
}

std::string lack_of(const profile::Fault* fault) {
  const profile::Deadlock& wait = details_of(fault);
  if (wait.wait != profile::Wait::mbarrier) return "";
  const std::string bytes = wait.missing_bytes == 0 ? ""
                                                    : fmt::format(", and {} {} than it expects",
                                                                  counted(std::abs(wait.missing_bytes), "byte"),
                                                                  wait.missing_bytes > 0 ? "fewer" : "more");
  return fmt::format(" for the phase of parity {:.0f} of {}, which has had {:.0f} of its {}{}", wait.awaited_parity,
                     fault->array.empty() ? "an mbarrier" : fault->array,
                     wait.expected_arrivals - wait.missing_arrivals, counted(wait.expected_arrivals, "arrival"), bytes);
}

std::string remedy(const std::vector<const profile::Fault*>& waits, const Terms& terms) {
  const double blocks = details_of(waits.front()).blocks, resident = details_of(waits.front()).resident_blocks;
  switch (rank_of(waits.front())) {
    case 0:
      return "Pass expect_tx exactly the bytes that the stage's copies bring, counting whole boxes and multicasts.";
    case 1: return "Initialise the mbarrier with the number of arrivals that each phase gets.";
    case 2:
      return "Check the parity: it is 0 for an mbarrier's first phase and then alternates, so a producer's first wait "
             "for an empty stage passes 1.";
    default: break;
  }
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

// One finding for each kernel.
Findings find(const Context& context) {
  std::map<std::string, std::vector<const profile::Fault*>> kernels;
  for (const profile::Fault& fault : context.profile().faults) {
    if (std::holds_alternative<profile::Deadlock>(fault.details)) kernels[fault.symbol].push_back(&fault);
  }
  Findings findings;
  for (auto& [symbol, waits] : kernels) {
    std::ranges::stable_sort(waits, {}, rank_of);
    const Terms& terms = terms_for(context, symbol);
    profile::Finding finding{
        .rule = Rule::deadlock, .severity = profile::Severity::error, .symbol = symbol, .where = waits.front()->where};
    std::string who;
    for (const profile::Fault* wait : waits) {
      who +=
          fmt::format("{}{} {} on {}{} (such as {})", who.empty() ? "" : "; ",
                      counted(static_cast<double>(wait->count), terms.thread), spins(wait) ? "looping" : "waiting",
                      line_beside(context, wait->where, finding), lack_of(wait), thread_of(details_of(wait).by, terms));
      if (wait != waits.front()) finding.related.push_back(wait->where);
    }
    finding.message =
        fmt::format("The launch can make no progress: {}. A device would hang; here the launch failed.", who);
    finding.fix.text = remedy(waits, terms);
    findings.push_back(std::move(finding));
  }
  add_wait_chains(context, findings);
  return findings;
}

}  // namespace

extern const RuleDefinition deadlock_rule = {Rule::deadlock, "A launch or a program can make no progress.", find};

}  // namespace stridescope::advice
