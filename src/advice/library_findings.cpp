#include "advice/library_findings.hpp"

#include <fmt/core.h>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

void word_overrun(const profile::Fault& fault, const profile::LibraryOverrun& overrun, const Terms& /*terms*/,
                  profile::Finding& finding) {
  std::string problem = fmt::format("takes {} from byte {:.0f} of {}, which holds {}", counted(overrun.bytes, "byte"),
                                    overrun.offset, fault.array, counted(overrun.array_bytes, "byte"));
  finding.fix.text = fmt::format(
      "Check the sizes, leading dimension and stride that are given for {}, or make it large enough.", fault.array);
  if (overrun.is_freed) {
    finding.rule = Rule::use_after_free;
    problem = fmt::format("is given {} after it was freed", fault.array);
    finding.fix.text = fmt::format("Free {} after its last use.", fault.array);
  } else if (overrun.array_bytes == 0) {
    problem = fmt::format("is given an address for {} that is not device memory", fault.array);
    finding.fix.text = "Pass a pointer to device memory: this one is null, the host's own, or never set.";
  }
  finding.message = fmt::format("{} {}{}. The call was not computed, and returned a failure.", overrun.call, problem,
                                how_often(fault));
}

profile::Finding strided_input(const profile::LibraryCalls& calls, double total_ns) {
  const std::string input = fmt::format("input {}", calls.strided_input);
  return {.rule = Rule::uncoalesced_access,
          .where = calls.where,
          .array = input,
          .cost_share = calls.stride_ns / total_ns,
          .message = fmt::format(
              "{} walks its output in order, and neighbouring elements of {} are then {} apart, though "
              "each has {:.0f}. This follows from the tensors' strides: the operator's own code was not analysed.",
              calls.name, input, counted(calls.stride_bytes, "byte"), calls.element_bytes),
          .fix = {.text = "Give the operands one layout: make that tensor in the order in which it is used, or call "
                          ".contiguous() once if it is used many times."}};
}

}  // namespace

Findings library_findings(const Context& context) {
  Findings findings = from_faults<profile::LibraryOverrun>(context, word_overrun);
  double total_ns = context.total(profile::Metric::duration_ns);
  for (const profile::LibraryCalls& calls : context.profile().library_calls) total_ns += calls.estimated_ns;
  // Less than this is within what the estimate may be wrong by.
  constexpr double kTellingShare = 0.2, kShareOfAWarning = 0.05;
  for (const profile::LibraryCalls& calls : context.profile().library_calls) {
    if (calls.stride_ns <= kTellingShare * calls.estimated_ns) continue;
    profile::Finding& finding = findings.emplace_back(strided_input(calls, total_ns));
    if (finding.cost_share < kShareOfAWarning) finding.severity = profile::Severity::note;
  }
  return findings;
}

}  // namespace stridescope::advice
