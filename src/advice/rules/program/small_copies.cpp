#include <fmt/core.h>

#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kFewest = 15;

bool word(const profile::Saving& saving, profile::Finding& finding) {
  finding.message = fmt::format(
      "This line moves {} {} in {} copies of about {} each. A copy costs microseconds however small it is, which is as "
      "long as hundreds of kilobytes take.",
      array_or(saving, "data"), direction_of(saving), format_count(saving.count + 1),
      format_bytes(saving.bytes / saving.count));
  finding.fix.text =
      fmt::format("Move the pieces in one copy: keep them side by side, or use {} for rows that lie apart.",
                  !is_opencl(saving.call)                    ? "cudaMemcpy2D"
                  : saving.kind == profile::WorkKind::upload ? "clEnqueueWriteBufferRect"
                                                             : "clEnqueueReadBufferRect");
  return saving.count >= kFewest;
}

Findings find(const Context& context) {
  return from_savings(context, Rule::small_copies, {profile::Remedy::one_copy}, word);
}

}  // namespace

extern const RuleDefinition small_copies_rule = {Rule::small_copies,
                                                 "Many small copies each pay the fixed cost of a transfer.", find};

}  // namespace stridescope::advice
