#include "cli/gate.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::cli {

std::string why_unjudged(const profile::Profile& profile) {
  using profile::Metric;
  if (!profile.failures.empty()) return "part of the run could not be analysed";
  if (!profile.complete) return "the run did not finish";
  if (profile.ended_early) return "--quick ended the program before its last launch";
  if (!profile.run.unjudged.empty()) return profile.run.unjudged.front();
  const auto was_sampled = [](const profile::Kernel& kernel) { return kernel.coverage.unobserved_instructions > 0; };
  if (profile.run.checks && std::ranges::any_of(profile.kernels, was_sampled))
    return "only a sample of the GPU's work was checked; `run --fail-on error` without --quick checks all of it";
  const bool saw_cpu = profile.cpu && profile.cpu->metrics[Metric::loads] + profile.cpu->metrics[Metric::stores] > 0;
  if (profile.kernels.empty() && !saw_cpu) return "no kernel launch and no CPU access was analysed";
  if (profile.run.status != 0) return fmt::format("the program ended with status {}", profile.run.status);
  return "";
}

int gate_status(const profile::Profile& profile, profile::Severity mildest) {
  if (std::ranges::any_of(profile.findings, [&](const auto& finding) { return finding.severity <= mildest; })) return 1;
  const std::string cause = why_unjudged(profile);
  if (cause.empty()) return 0;
  fmt::print(stderr, "stridescope: --fail-on cannot pass this run, since {}\n", printable_line(cause));
  return kFailureStatus;
}

}  // namespace stridescope::cli
