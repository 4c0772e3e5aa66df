#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kFewestRepeats = 4;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  const bool is_pooled = saving.call.ends_with("Async");
  finding.message = fmt::format(
      "This line allocates {} again {} times, about {} each, after freeing it. {}", array_or(saving, "memory"),
      format_count(saving.count), format_bytes(saving.bytes / saving.count),
      is_pooled ? "A pool gives its idle memory back to the driver whenever the host waits, and must then get it again."
                : "Getting memory from the driver and giving it back leave the device idle.");
  finding.fix.text = fmt::format("Allocate it once, before the loop, and reuse it{}.",
                                 is_pooled ? ", or raise the pool's cudaMemPoolAttrReleaseThreshold" : "");
  return saving.count >= kFewestRepeats;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::repeated_allocation, {profile::Remedy::allocate_once}, word);
}

}  // namespace

extern const RuleDefinition repeated_allocation_rule = {Rule::repeated_allocation,
                                                        "Memory is allocated and freed in every turn of a loop.", find};

}  // namespace stridescope::advice
