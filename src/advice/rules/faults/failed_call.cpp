#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::FailedCall>(context, [](const profile::Fault& fault, const profile::FailedCall& failure,
                                                      const Terms& /*terms*/, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} failed{}{}{}{}{}. A call that fails does nothing, whether or not the program reads "
        "its status.",
        failure.call, failure.status.empty() ? "" : " with ", failure.status, how_often(fault),
        failure.reason.empty() ? "" : ": ", failure.reason);
    finding.fix.text = "Correct the call, and check the status of every call.";
  });
}

}  // namespace

extern const RuleDefinition failed_call_rule = {Rule::failed_call, "A call is misused, and fails.", find};

}  // namespace stridescope::advice
