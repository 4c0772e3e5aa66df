#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

bool word(const profile::Saving& saving, profile::Finding& finding) {
  finding.message = fmt::format(
      "{} reaches {} in the host's memory, which makes {} take {}. Every access that misses L1 crosses the bus, again "
      "in each launch.",
      saving.kernel, array_or(saving, "an array"), saving.count > 1 ? counted(saving.count, "launch") : "its launch",
      format_duration(saving.cost_ns));
  finding.fix.text =
      "Copy the array to the device's memory, let the kernels work there, and copy back what the host needs.";
  return true;
}

Findings find(const Context& context) {
  Findings findings = from_savings(context, Rule::host_memory_access, {profile::Remedy::copy_to_device}, word);
  for (profile::Finding& finding : findings) {
    const profile::Kernel* const kernel = context.kernel(finding.symbol);
    if (kernel != nullptr) finding.related = {kernel->where};
  }
  return findings;
}

}  // namespace

extern const RuleDefinition host_memory_access_rule = {Rule::host_memory_access,
                                                       "A kernel works on the host's memory, across the bus.", find};

}  // namespace stridescope::advice
