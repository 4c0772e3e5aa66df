#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Remedy;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  const std::string array = array_or(saving, "managed memory");
  if (saving.remedy == Remedy::prefetch) {
    // Like a copy that sets up, it happens once.
    if (saving.count < 4) finding.severity = profile::Severity::note;
    finding.message = fmt::format(
        "{} faults {} of {} in from the host as it first touches it. Faults move pages several "
        "times slower than a copy does.",
        saving.kernel, format_bytes(saving.bytes), array);
    finding.fix.text = "Call cudaMemPrefetchAsync for the range before the launch.";
    return true;
  }
  finding.message = fmt::format(
      "The host touches {} here {} times, and each time its pages come from the device and a kernel fetches them back: "
      "{} "
      "each way. Faults move pages several times slower than a copy does, and nothing runs meanwhile.",
      array, format_count(saving.count), format_bytes(saving.bytes));
  finding.fix.text =
      "Do the host's part in a kernel too, so that the pages stay on the device. If the host needs only a "
      "few values, keep those in an allocation of their own and copy them.";
  return saving.repeats >= 2;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::managed_migration, {Remedy::keep_on_device, Remedy::prefetch}, word);
}

}  // namespace

extern const RuleDefinition managed_migration_rule = {Rule::managed_migration,
                                                      "Managed pages cross the bus, one fault at a time.", find};

}  // namespace stridescope::advice
