#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/cpu_terms.hpp"
#include "analysis/cpu/time_model.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kSmallestNote = 0.05, kSmallestWarning = 0.15, kSmallestMissRate = 0.05, kFewestMisses = 1e4;
// Without the branch, every turn does the work of both its arms.
constexpr double kCyclesOfOtherArm = 1;

Findings find(const Context& context) {
  Findings findings;
  if (!context.profile().cpu) return findings;
  const profile::Cpu& cpu = *context.profile().cpu;
  const replay::TimeModel model(cpu, true);
  for (const profile::CpuBranch& branch : cpu.time.branches) {
    if (branch.misses < std::max(kFewestMisses, kSmallestMissRate * branch.executions)) continue;
    const double cycles = branch.misses * cpu.facts.branch_miss_cycles;
    const double share = model.share_saved(
        {{branch.loop,
          {.compute = branch.has_short_arms ? -kCyclesOfOtherArm * branch.executions : 0, .branch_misses = cycles}}});
    if (share < kSmallestNote) continue;
    profile::Finding finding{
        .rule = Rule::branch_misses, .severity = profile::Severity::note, .where = branch.where, .cost_share = share};
    finding.message = fmt::format(
        "{} of this line's {} go the way that the core did not guess. Each time, it throws away about {} of work.",
        format_share(branch.misses / branch.executions), counted(branch.executions, "branch"),
        counted(std::round(cpu.facts.branch_miss_cycles), "cycle"));
    if (branch.has_short_arms) {
      finding.fix.text =
          "Do the same work whichever way the condition goes: pick values with ?: or arithmetic, store in every turn, "
          "and advance an index by the condition (n += a < b).";
      set_speedup(finding, share);
      if (share >= kSmallestWarning) finding.severity = profile::Severity::warning;
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition branch_misses_rule = {
    Rule::branch_misses, "A branch depends on data that follows no pattern, so the core often guesses wrong.", find};

}  // namespace stridescope::advice
