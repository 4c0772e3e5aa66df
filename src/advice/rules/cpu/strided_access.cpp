#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using namespace replay::cpu_key;
using profile::Metric;

// Steps up to this long are taken for a struct's size, where no declaration says.
constexpr double kLargestStruct = 256;

// The array that the same line copies from or to in storage order, as in a transpose; otherwise null.
const profile::Line* copied_in_order(const CpuCase& found) {
  const auto other = std::ranges::find_if(found.cpu.lines, [&](const profile::Line& line) {
    const double stride = std::abs(number(line.evidence, kStride));
    return line.where == found.line.where && stride > 0 && stride < found.of_device(kLineBytes) &&
           (line.metrics[Metric::stores] > 0) != (found.line.metrics[Metric::stores] > 0) &&
           line.metrics[Metric::l1d_misses] * found.of_device(kLineBytes) >= found.of_line(kBytesUsed) / 2 &&
           number(line.evidence, kArrayBytes) >= found.of_line(kArrayBytes) / 2;
  });
  return other == found.cpu.lines.end() ? nullptr : &*other;
}

void advise_order(const CpuCase& found, profile::Fix& fix) {
  const std::string& array = found.line.array;
  const double stride = std::abs(found.of_line(kStride)), element = std::max(1.0, found.of_line(kElementBytes));
  const bool declares_rows = found.of_line(kRowBytes) > 0;
  if (!declares_rows && (stride <= kLargestStruct || stride == found.of_line(kDeclaredElementBytes))) {
    fix.text =
        fmt::format("Keep the part of {} that this line uses in an array of its own (a struct of arrays).", array);
    fix.replay = "as a struct of arrays";
  } else if (const profile::Line* other = copied_in_order(found)) {
    const double side = std::max(4.0, found.of_device(kLineBytes) / element);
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

}  // namespace

Findings strided_access(const Context& context) {
  return cpu_findings(context, replay::CpuCause::strided, [](const CpuCase& found, profile::Finding& finding) {
    const double line_bytes = found.of_device(kLineBytes);
    const double used = std::min(line_bytes, found.of_line(kBytesUsed) / found.line.metrics[Metric::l1d_misses]);
    const double walks = found.total(Metric::tlb_misses), misses = found.total(Metric::l1d_misses);
    finding.message = fmt::format(
        "Successive accesses to {} are {} apart, so each {}-byte line is fetched for about {} and evicted before the "
        "rest is used. That makes {} in L1{}.",
        found.line.array, exact_bytes(found.of_line(kStride)), line_bytes, exact_bytes(std::max(1.0, std::round(used))),
        counted(misses, "miss"), walks > misses / 10 ? " and " + counted(walks, "page walk") : "");
    advise_order(found, finding.fix);
  });
}

}  // namespace stridescope::advice
