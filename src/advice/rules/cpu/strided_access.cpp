#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// The array that the same line copies from or to in storage order, as in a transpose; otherwise null.
const profile::CpuLine* copied_in_order(const CpuCase& found) {
  const auto other = std::ranges::find_if(found.cpu.lines, [&](const profile::CpuLine& line) {
    const double stride = std::abs(line.facts.stride);
    return line.where == found.line.where && stride > 0 && stride < found.device().line_bytes &&
           (line.metrics[Metric::stores] > 0) != (found.line.metrics[Metric::stores] > 0) &&
           line.metrics[Metric::l1d_misses] * found.device().line_bytes >= found.facts().bytes_used / 2 &&
           line.facts.array.bytes >= found.facts().array.bytes / 2;
  });
  return other == found.cpu.lines.end() ? nullptr : &*other;
}

void advise_order(const CpuCase& found, profile::Fix& fix) {
  const std::string& array = found.line.array;
  const double element = std::max(1.0, found.facts().element_bytes);
  if (replay::walks_structs(found.diagnosis)) {
    fix.text =
        fmt::format("Keep the part of {} that this line uses in an array of its own (a struct of arrays).", array);
    fix.replay = "as a struct of arrays";
  } else if (const profile::CpuLine* other = copied_in_order(found)) {
    const double side = std::max(4.0, found.device().line_bytes / element);
    fix.text = fmt::format(
        "Keep {} transposed, or work in tiles of {} by {}. Swapping the loops would only move the "
        "stride to {}.",
        array, side, side, other->array);
    fix.replay = fmt::format("with {} stored transposed", array);
  } else {
    fix.text =
        fmt::format("Swap the loops so that the inner one walks along a row of {0}, or store {0} transposed.", array);
    fix.replay = fmt::format("with {} walked in storage order", array);
  }
}

Findings find(const Context& context) {
  return cpu_findings(context, replay::CpuCause::strided, [](const CpuCase& found, profile::Finding& finding) {
    const double line_bytes = found.device().line_bytes;
    const profile::Walk& walk = found.diagnosis.walk;
    const double used = std::min(line_bytes, walk.bytes_used / std::max(1.0, walk.misses));
    const double walks = found.total(Metric::tlb_misses), misses = found.total(Metric::l1d_misses);
    const bool is_caller = finding.where != found.line.where;
    finding.message = fmt::format(
        "{}uccessive accesses to {} are {}, so each {}-byte line is fetched for about {} and evicted before the "
        "rest is used. That makes {} in L1{}.{}",
        is_caller ? fmt::format("Through this call, at {}, s", found.context.place(found.line.where)) : "S",
        found.line.array, walk.column_of_rows ? "in separately allocated rows" : exact_bytes(walk.stride) + " apart",
        line_bytes, exact_bytes(std::max(1.0, std::round(used))), counted(misses, "miss"),
        walks > misses / 10 ? " and " + counted(walks, "page walk") : "",
        found.total(Metric::l1d_false_sharing_misses) > misses / 10 ? " It also makes threads write to the same lines."
                                                                    : "");
    advise_order(found, finding.fix);
  });
}

}  // namespace

extern const RuleDefinition strided_access_rule = {
    Rule::strided_access, "A loop uses a small part of each cache line that it fetches.", find};

}  // namespace stridescope::advice
