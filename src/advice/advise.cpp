#include "advice/advise.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "advice/coverage.hpp"
#include "advice/cpu_clock.hpp"
#include "advice/cpu_terms.hpp"
#include "advice/floors.hpp"
#include "advice/library_chains.hpp"
#include "advice/library_findings.hpp"
#include "advice/program_findings.hpp"
#include "advice/python_words.hpp"
#include "advice/replayed.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Finding;
using profile::Metric;
using profile::Severity;

constexpr double kSmallestShareWorthFixing = 0.005, kSmallestShareOfMany = 0.1;

void settle_cost(Finding& finding, const Context& context) {
  settle_speedup(finding);
  finding.cost_share = finding.cost_share > 0 ? std::min(finding.cost_share, 1.0) : 0;
  const bool timed = context.total(finding.symbol.empty() ? Metric::stall_cycles : Metric::duration_ns) > 0;
  // One change may cure several findings, and is worth making for all of them.
  const double saved =
      std::max(finding.cost_share, finding.fix.checked ? share_saved(*finding.fix.checked, context) : 0);
  if (timed && finding.severity == Severity::warning && saved < kSmallestShareWorthFixing)
    finding.severity = Severity::note;
}

void take_patch(Finding& finding, const Context& context) {
  const profile::Change* change = context.best_change(finding);
  if (change == nullptr || !change->patch || change->patch->diff.empty()) return;
  finding.fix.patch = change->patch->diff;
  finding.fix.patch_proof = change->patch->proof;
}

// Ties keep the order of the rules, in which causes come before their effects.
void rank(Findings& findings, std::vector<profile::CombinedFix>& combined_fixes) {
  std::vector<std::size_t> order(findings.size()), position(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    // What a program does once must not bury what its kernels do.
    const bool is_aside = findings[i].severity == Severity::note && is_about_the_program(findings[i].rule);
    return std::tuple(findings[i].severity != Severity::error, is_aside, -findings[i].cost_share, findings[i].severity);
  });
  Findings ranked;
  for (const std::size_t i : order) {
    position[i] = ranked.size();
    ranked.push_back(std::move(findings[i]));
  }
  findings = std::move(ranked);

  for (profile::CombinedFix& combined : combined_fixes) {
    for (std::size_t& index : combined.findings) index = position[index];
    std::ranges::sort(combined.findings);
  }
  std::ranges::sort(combined_fixes, {}, &profile::CombinedFix::findings);
}

// What the fixes that are too small for a warning save together, as when one mistake is repeated in many kernels.
double share_of_small_fixes(const profile::Profile& profile) {
  double share = 0;
  for (const Finding& finding : profile.findings) {
    if (!finding.fix.text.empty() && finding.cost_share < kSmallestShareWorthFixing) share += finding.cost_share;
  }
  return std::min(share, 1.0);
}

// How the data stayed in a cache, as that of a small test input does. Empty if it did not.
std::string cached_data(const profile::Profile& profile) {
  constexpr double kFewBytesForASector = 2;
  profile::Metrics gpu;
  for (const profile::Kernel& kernel : profile.kernels) gpu.merge(kernel.metrics);
  if (gpu[Metric::dram_read_bytes] < kFewBytesForASector * gpu[Metric::l2_read_sectors]) {
    return "Nearly all reads hit L2";
  }
  if (!profile.cpu) return "";
  const profile::CpuFacts& facts = profile.cpu->facts;
  const auto level =
      std::ranges::find_if(facts.cache_bytes, [&](double bytes) { return facts.touched_bytes <= bytes; });
  if (level == facts.cache_bytes.end()) return "";
  return fmt::format("The data ({}) fits in L{}", format_bytes(facts.touched_bytes),
                     level - facts.cache_bytes.begin() + 1);
}

}  // namespace

std::string verdict(const profile::Profile& profile) {
  const auto count = [&](Severity severity) {
    return static_cast<double>(std::ranges::count(profile.findings, severity, &Finding::severity));
  };
  const double errors = count(Severity::error), warnings = count(Severity::warning);
  if (errors > 0) {
    if (warnings == 0) return fmt::format("{}: the program is wrong.", counted(errors, "error"));
    return fmt::format("{} and {}. Fix what is wrong first: the other figures may change with it.",
                       counted(errors, "error"), counted(warnings, "warning"));
  }
  if (warnings > 0) return fmt::format("{} worth fixing.", counted(warnings, "warning"));
  const bool saw_cpu = profile.cpu && profile.cpu->metrics[Metric::loads] + profile.cpu->metrics[Metric::stores] > 0;
  if (profile.kernels.empty() && !saw_cpu && !(profile.cpu && profile.cpu->time.clock))
    return "No kernel launch and no CPU access was analysed, so there is no verdict.";
  if (std::string distance = distance_from_floor(profile); !distance.empty()) return distance;
  if (!profile.complete || !profile.failures.empty() || !profile.run.unjudged.empty() || !profile.library_calls.empty())
    return "Nothing is worth fixing in the part that was analysed.";
  if (const double share = share_of_small_fixes(profile); share >= kSmallestShareOfMany) {
    return fmt::format("No one fix saves much, but the notes add up to {} of the time.", format_share(share));
  }
  if (std::string reservation = cpu_reservation(profile); !reservation.empty()) return reservation;
  const std::string cached = cached_data(profile);
  return fmt::format("Nothing is worth fixing at these sizes.{}",
                     cached.empty() ? "" : fmt::format(" {}, so a larger input may meet other limits.", cached));
}

void advise(profile::Profile& profile, std::span<const RuleDefinition> rules, HostPatcher patcher) {
  const Context context(profile, std::move(patcher));
  Findings findings, of_the_program;
  for (const RuleDefinition& rule : rules) {
    std::ranges::move(rule.find(context),
                      std::back_inserter(is_about_the_program(rule.rule) ? of_the_program : findings));
  }
  std::ranges::move(library_findings(context), std::back_inserter(findings));
  fit_to_python(findings, context);
  fit_to_python(of_the_program, context);
  Findings chains = take_library_chains(findings, context);
  profile.combined_fixes = apply_trials(findings, context);
  std::ranges::move(chains, std::back_inserter(findings));
  for (Finding& finding : findings) {
    take_patch(finding, context);
    settle_cost(finding, context);
  }
  std::ranges::move(of_the_program, std::back_inserter(findings));
  rank(findings, profile.combined_fixes);
  note_overlaps(findings, profile.combined_fixes, context);
  profile.findings = std::move(findings);
  profile.verdict = verdict(profile);
  add_coverage(profile);
}

}  // namespace stridescope::advice
