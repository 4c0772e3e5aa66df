#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

std::string patch_for(const Context& context, const profile::Fault& fault, const profile::BoolComplement& complement) {
  std::string text(context.source_line(fault.where));
  for (const double column : complement.always_true_columns) {
    if (column < 1 || column > static_cast<double>(text.size())) return "";
    char& sign = text[static_cast<std::size_t>(column) - 1];
    if (sign != '~') return "";
    sign = '!';
  }
  return context.patch({{fault.where, text}});
}

Findings find(const Context& context) {
  return from_faults<profile::BoolComplement>(context, [&](const profile::Fault& fault,
                                                           const profile::BoolComplement& complement, const Terms&,
                                                           profile::Finding& finding) {
    finding.fix.text = "Write ! to negate a bool.";
    if (!complement.always_true_columns.empty()) {
      finding.message =
          "~ on a bool is always true, so this value never changes. The bool becomes the int 0 or 1, and the "
          "complements of those, -1 and -2, are both non-zero.";
      finding.fix.patch = patch_for(context, fault, complement);
      if (!finding.fix.patch.empty())
        finding.fix.patch_proof = "The parser shows that the operand is a bool, and that the result is used as one.";
      return;
    }
    finding.severity = profile::Severity::note;
    finding.message =
        "~ on a bool gives -1 or -2, not 1 or 0. That is right only if a mask of the lowest bit is meant.";
  });
}

}  // namespace

extern const RuleDefinition bool_complement_rule = {
    Rule::bool_complement, "The operator ~ is applied to a bool, which gives true whatever the bool holds.", find};

}  // namespace stridescope::advice
