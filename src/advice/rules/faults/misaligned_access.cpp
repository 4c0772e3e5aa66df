#include <fmt/core.h>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return from_faults<profile::Misaligned>(
      context, [&](const profile::Fault& fault, const profile::Misaligned& misaligned, const Terms& terms,
                   profile::Finding& finding) {
        const double width = misaligned.access.width;
        finding.message = fmt::format(
            "{} {} at byte {:.0f} of {}, an address that is not a multiple of {}{}. A device stops the kernel "
            "there; here "
            "the access was made harmless, so later results and figures may be affected.",
            who_does(misaligned.access, terms), counted(width, "byte"), misaligned.access.offset, fault.array, width,
            how_often(fault));
        finding.fix.text = fmt::format(
            "Start the data, and each row of it, at a multiple of {} bytes, or access it in narrower pieces.", width);
      });
}

}  // namespace

extern const RuleDefinition misaligned_access_rule = {Rule::misaligned_access,
                                                      "An address is not a multiple of the size of the access.", find};

}  // namespace stridescope::advice
