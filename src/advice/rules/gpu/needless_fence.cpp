#include <fmt/core.h>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::NeedlessFence>(context, [&](const profile::Fault& fault, const profile::NeedlessFence&,
                                                          const Terms& terms, profile::Finding& finding) {
    finding.severity = profile::Severity::warning;
    if (const profile::Kernel* kernel = context.kernel(fault.symbol)) {
      for (const profile::Line& line : kernel->lines) {
        if (line.where == fault.where) finding.cost_share += context.time_share(line.metrics);
      }
    }
    finding.message = fmt::format(
        "This fence runs {} and orders nothing, since no atomic or volatile write follows it and no such read comes "
        "before it. A fence only makes a {} wait for its own accesses, so that a signal cannot overtake them.",
        counted(static_cast<double>(fault.count), "time"), terms.thread);
    finding.fix.text =
        fmt::format("Remove it: a {0} always sees its own writes. If {0}s should wait for each other, use {1}.",
                    terms.thread, terms.barrier);
  });
}

}  // namespace

extern const RuleDefinition needless_fence_rule = {Rule::needless_fence,
                                                   "A fence has no signal to order other accesses against.", find};

}  // namespace stridescope::advice
