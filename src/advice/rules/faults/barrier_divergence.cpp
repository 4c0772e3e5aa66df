#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::BarrierDivergence>(context, [&](const profile::Fault& fault,
                                                              const profile::BarrierDivergence& barrier,
                                                              const Terms& terms, profile::Finding& finding) {
    const bool in_warp = barrier.wait == profile::Wait::warp;
    if (in_warp && fault.related.empty()) {
      finding.message = fmt::format("{} makes this call with a mask that leaves it out{}, so its result is undefined.",
                                    capitalised(thread_of(barrier.by, terms)), how_often(fault));
      finding.fix.text = "Pass a mask that names every lane that makes the call.";
      return;
    }
    const std::string others = fault.related.empty() || fault.related.front() == fault.where
                                   ? "never reach it"
                                   : "are on " + line_beside(context, fault.related.front(), finding);
    finding.message = fmt::format(
        "Some {}s of a {} wait here while others {} (first seen at {}). All of them must reach the same {}, or a "
        "device may hang or let some through early.",
        terms.thread, in_warp ? terms.warp : terms.block, others, thread_of(barrier.by, terms),
        in_warp ? "call" : terms.barrier);
    finding.fix.text =
        in_warp
            ? "Pass a mask of just the lanes that make the call, or move the call out of the branch."
            : fmt::format("Move the barrier out of the branch or loop that depends on the {}, and guard only the work.",
                          terms.thread);
  });
}

}  // namespace

extern const RuleDefinition barrier_divergence_rule = {
    Rule::barrier_divergence, "Only some of the threads that a barrier waits for reach it.", find};

}  // namespace stridescope::advice
