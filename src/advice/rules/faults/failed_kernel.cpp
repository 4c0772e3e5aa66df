#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::FailedKernel>(
      context, [](const profile::Fault& /*fault*/, const profile::FailedKernel& failure, const Terms& /*terms*/,
                  profile::Finding& finding) {
        finding.message =
            fmt::format("{} {}{}{}. That ends the launch, and the device takes no more work from the program.",
                        failure.kernel, failure.is_assertion ? "failed an assertion" : "reached a trap",
                        failure.message.empty() ? "" : ": ", failure.message);
        finding.fix.text = failure.is_assertion
                               ? "Find out why the condition is false, and check the status of the next wait."
                               : "Find out why the kernel gets here, and check the status of the next wait.";
      });
}

}  // namespace

extern const RuleDefinition failed_kernel_rule = {Rule::failed_kernel, "A kernel fails an assertion, or traps.", find};

}  // namespace stridescope::advice
