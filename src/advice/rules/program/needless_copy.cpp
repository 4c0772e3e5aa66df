#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Remedy;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  const bool is_upload = saving.kind == profile::WorkKind::upload;
  const std::string what = fmt::format("This line copies {} {}", array_or(saving, "data"), direction_of(saving));
  const std::string often = fmt::format("{} ({})", counted(saving.count, "time"), format_bytes(saving.bytes));
  if (saving.remedy == Remedy::skip_unchanged) {
    finding.message = fmt::format("{} {} when the {} already has the same bytes from an earlier copy.", what, often,
                                  is_upload ? "device" : "host");
    finding.fix.text = "Copy it once, outside the loop, or only when it has changed.";
  } else {
    finding.message = fmt::format("{} {} over an earlier copy of which {} read nothing.", what, often,
                                  is_upload ? "the device" : "the host");
    finding.fix.text = is_upload ? "Leave the copy out: no kernel uses what it brings."
                                 : "Leave the data on the device, and fetch it only when the host needs it.";
  }
  if (saving.count < 2) finding.severity = profile::Severity::note;
  return true;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::needless_copy, {Remedy::skip_unchanged, Remedy::skip_unread}, word);
}

}  // namespace

extern const RuleDefinition needless_copy_rule = {
    Rule::needless_copy, "A copy moves data that the other side already has, or never reads.", find};

}  // namespace stridescope::advice
