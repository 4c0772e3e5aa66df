#include <fmt/core.h>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// Threads have to share something, so this is a note until it takes most of the time.
constexpr double kSmallestWarning = 0.5;

Findings find(const Context& context) {
  using profile::Metric;
  return cpu_findings(context, replay::CpuCause::true_sharing, [](const CpuCase& found, profile::Finding& finding) {
    finding.message = fmt::format(
        "Several threads use the same bytes of {}, and each write takes the line from the other cores, which makes {}. "
        "They share the data itself, so no change of layout helps.",
        found.line.array,
        counted(found.total(Metric::l1d_coherence_misses) - found.total(Metric::l1d_false_sharing_misses), "miss"));
    finding.fix.text = fmt::format(
        "Let each thread work on a copy of its own and combine them at the end, or update {} in larger batches.",
        found.line.array);
    if (found.diagnosis.time_share < kSmallestWarning) finding.severity = profile::Severity::note;
  });
}

}  // namespace

extern const RuleDefinition true_sharing_rule = {Rule::true_sharing, "Threads take turns at the same bytes.", find};

}  // namespace stridescope::advice
