#include <fmt/core.h>

#include "advice/gpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {

Findings needless_fence(const Context& context) {
  return from_faults(context, "needless-fence", [&](const auto& fault, const Terms& terms, profile::Finding& finding) {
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

}  // namespace stridescope::advice
