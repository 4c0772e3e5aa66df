#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// Pinning costs more than one copy saves, so a copy that sets up or fetches results gets no finding.
constexpr double kFewestRepeats = 2;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  finding.message = fmt::format(
      "This line copies {} {} {} times, {} in all, and the host's side is pageable memory. The driver passes such "
      "memory through buffers of its own, at a fraction of the bus's speed, and the host waits meanwhile.",
      array_or(saving, "data"), direction_of(saving), format_count(saving.count), format_bytes(saving.bytes));
  finding.fix.text =
      is_opencl(saving.call)
          ? "Make the host's buffer once with CL_MEM_ALLOC_HOST_PTR, map it, and copy through that pointer."
          : "Allocate the host's buffer once with cudaMallocHost, or pin it with cudaHostRegister.";
  return saving.repeats >= kFewestRepeats;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::pageable_copy, {profile::Remedy::pin}, word);
}

}  // namespace

extern const RuleDefinition pageable_copy_rule = {Rule::pageable_copy,
                                                  "A copy that is made again and again uses pageable memory.", find};

}  // namespace stridescope::advice
