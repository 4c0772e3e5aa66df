#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "advice/held_registers.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

void word_spills(const LineInHand& in) {
  in.finding.message = fmt::format(
      "The kernel has {} registers a {} and spills {} to {}. Each spilled value makes a trip through the caches "
      "whenever it is needed.",
      in.kernel.facts.registers, in.terms.thread, format_bytes(in.kernel.facts.spill_store_bytes), in.terms.local);
  in.finding.message += held_at_peak(in.kernel.facts.register_use);
  const auto* relaxed = in.replayed<profile::MoreRegisters>();
  if (!relaxed) {
    in.finding.fix.text = "Keep fewer values alive at once: unroll less, or split the kernel." +
                          shorten_a_life(in.kernel.facts.register_use);
    return;
  }
  const double registers = relaxed->registers;
  in.finding.fix.text =
      fmt::format("Allow the kernel {} registers: relax its {}.", registers,
                  in.kernel.dialect == profile::Dialect::cuda ? "__launch_bounds__, __maxnreg__ or -maxrregcount"
                                                              : "-cl-nv-maxrregcount");
  in.finding.fix.replay = fmt::format("with {} registers", registers);
}

void word_array(const LineInHand& in) {
  const profile::Metrics& metrics = in.line.metrics;
  const std::string sectors = format_number(metrics[Metric::local_sectors] / metrics[Metric::local_requests]);
  in.finding.message = fmt::format(
      "This line's accesses to {} go to {}, at {} sector{} each. Registers cannot be indexed, so an array leaves them "
      "if an index is unknown at compile time or its address is passed on.",
      in.finding.array, in.terms.local, sectors, sectors == "1" ? "" : "s");
  const auto* moved = in.replayed<profile::MoveToShared>();
  if (!moved) {
    in.finding.fix.text = "Unroll the loops until every index is a constant, or make the array smaller.";
    return;
  }
  in.finding.fix.text = fmt::format("Keep the array in {} ({} a {}), with the {}'s number as its last index.",
                                    in.terms.shared, format_bytes(moved->bytes), in.terms.block, in.terms.thread);
  in.finding.fix.replay = fmt::format("with the array in {}", in.terms.shared);
}

double judge(const LineInHand& in) {
  if (in.line.metrics[Metric::local_sectors] == 0 || in.line.metrics[Metric::local_requests] == 0) return 0;
  const profile::LocalKind kind = in.line.local_kind;
  const bool holds_printf_arguments = kind == profile::LocalKind::array &&
                                      in.example.access == profile::AccessKind::store &&
                                      in.finding.array == kUnnamedLocalArray;
  if (holds_printf_arguments && in.change == nullptr) return 0;
  if (kind == profile::LocalKind::spill) {
    word_spills(in);
  } else if (kind == profile::LocalKind::array) {
    word_array(in);
  } else {
    in.finding.message = fmt::format(
        "Calls keep their frames in {}, {} for each {}. Every call saves registers there and loads them again.",
        in.terms.local, format_bytes(in.kernel.facts.stack_bytes), in.terms.thread);
    in.finding.fix.text = "Turn recursion into a loop, and let the other calls be inlined.";
  }
  return 1;
}

Findings find(const Context& context) { return from_lines(context, Rule::local_memory, profile::Space::local, judge); }

}  // namespace

extern const RuleDefinition local_memory_rule = {
    Rule::local_memory, "Spills, indexed arrays or call frames go to memory off the chip.", find};

}  // namespace stridescope::advice
