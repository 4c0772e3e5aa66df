#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "advice/replayed.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// Nearly every simple kernel gains a little from vectors of words, which is no reason to rewrite it.
constexpr double kWorthItForWords = 1.0 / 3, kWorthItForLess = 0.15;

void word(const ChangeInHand& in) {
  const auto* wider = profile::change_as<profile::WidenAccesses>(&in.change);
  if (wider == nullptr) return;
  const profile::Metrics& metrics = in.kernel.metrics;
  const double bytes = wider->width * wider->elements;
  in.finding.message = fmt::format(
      "A {} moves {} of {} at a time, and the kernel reaches {} GB/s where DRAM gives {}. Memory is kept busy by the "
      "bytes that are under way, and a narrow access costs the same instructions and wait as one of 16 bytes.",
      in.terms.thread, counted(wider->width, "byte"), in.finding.array,
      format_count(metrics[Metric::distinct_bytes] / metrics[Metric::duration_ns]),
      format_count(in.kernel.facts.peak_gb_per_s));
  in.finding.fix.text = fmt::format(
      "Let each {} take {} neighbouring elements in one access of {} bytes (as a {}), {}. The arrays must start at a "
      "multiple of {} bytes, and a remainder needs code of its own.",
      in.terms.thread, wider->elements, bytes, vector_type(wider->width, bytes),
      wider->in_loop
          ? "so that the loop makes fewer trips"
          : "and launch " + launch_words(wider->blocks, static_cast<double>(in.kernel.block.count()), in.terms),
      bytes);
  in.finding.fix.replay = fmt::format("with accesses of {} bytes", bytes);
  if (gain(in.checked) < (wider->width < sizeof(float) ? kWorthItForLess : kWorthItForWords))
    in.finding.severity = profile::Severity::note;
}

Findings find(const Context& context) { return from_changes(context, Rule::narrow_access, word); }

}  // namespace

extern const RuleDefinition narrow_access_rule = {
    Rule::narrow_access, "Each thread moves so few bytes at a time that too little is under way to keep memory busy.",
    find};

}  // namespace stridescope::advice
