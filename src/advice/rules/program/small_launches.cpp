#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Remedy;

// A graph pays only if it is launched many times, or holds many nodes.
constexpr double kFewestToJoin = 15, kFewestForAGraph = 50, kSmallestShareForAGraph = 0.2;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  const bool can_join = saving.remedy == Remedy::one_launch;
  if (saving.count < (can_join ? kFewestToJoin : kFewestForAGraph)) return false;
  if (!can_join && finding.cost_share < kSmallestShareForAGraph) finding.severity = profile::Severity::note;
  finding.array.clear();
  finding.message = fmt::format(
      "This line launches {} {} times, each for so little work that the fixed cost of a launch is most of its time. {}",
      saving.kernel, format_count(saving.count + (can_join ? 1 : 0)),
      can_join ? "The launches that were examined do not depend on each other."
               : "The host needs microseconds for each call, and the device between two kernels.");
  finding.fix.text =
      can_join ? "Make one launch with a grid that covers all the pieces, and let each block find its own."
      : is_opencl(saving.call)
          ? "Do several steps in one kernel, and wait only where the host needs a result."
          : "Capture the steps in a CUDA graph and launch that, or do several steps in one kernel. Wait only "
            "where the host needs a result.";
  return true;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::small_launches, {Remedy::one_launch, Remedy::graph}, word);
}

}  // namespace

extern const RuleDefinition small_launches_rule = {Rule::small_launches,
                                                   "Launches are so short that starting them is the cost.", find};

}  // namespace stridescope::advice
