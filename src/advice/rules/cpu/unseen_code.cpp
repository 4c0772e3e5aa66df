#include <fmt/core.h>

#include "advice/cpu_clock.hpp"
#include "advice/rules.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::CodeKind;
using profile::CpuFunction;

constexpr double kSmallestNote = 0.1, kSmallestWarning = 0.3;
// Starting a process and its threads takes less.
constexpr double kFewestSeconds = 0.05;

std::string place_of(const OutsideTime& time) {
  const CpuFunction &called = *time.called, &hottest = *time.hottest;
  if (called.kind == CodeKind::kernel) return "the kernel";
  std::string text =
      called.name.starts_with('[') ? called.library : fmt::format("{} ({})", called.name, called.library);
  if (hottest.kind == CodeKind::kernel) return text + ", mostly in the kernel";
  return &hottest == &called || hottest.name.starts_with('[') ? text
                                                              : fmt::format("{}, mostly in {}", text, hottest.name);
}

Findings find(const Context& context) {
  Findings findings;
  if (!context.profile().cpu) return findings;
  const profile::Cpu& cpu = *context.profile().cpu;
  const auto is_unseen = [](const CpuFunction& function) {
    return function.kind == CodeKind::unseen || function.kind == CodeKind::kernel;
  };
  const auto is_instrumented = [&](const profile::CallNode& node) {
    return cpu.time.functions[node.function].kind == CodeKind::instrumented && node.where.line != 0;
  };
  for (const OutsideTime& time : outside_times(cpu, is_unseen, is_instrumented)) {
    if (time.share < kSmallestNote || time.share * cpu.time.clock->seconds < kFewestSeconds) break;
    profile::Finding finding{.rule = Rule::unseen_code,
                             .severity = time.share >= kSmallestWarning && !cpu.lines.empty()
                                             ? profile::Severity::warning
                                             : profile::Severity::note,
                             .where = time.where,
                             .cost_share = time.share};
    finding.message = fmt::format(
        "{} {} of the processor time ({}) in {}. The model does not see that code, so it cannot say why it takes so "
        "long.",
        time.where.line != 0 ? "This line spends" : "The program spends", format_share(time.share),
        format_duration(time.share * cpu.time.clock->seconds * 1e9), place_of(time));
    if (time.where.line != 0) {
      finding.fix.text =
          "Call it less often or on less data: keep a result that does not change, or do more in each call.";
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition unseen_code_rule = {
    Rule::unseen_code,
    "Much of the time goes to a library, to the kernel, or to other code that the model does not see.", find};

}  // namespace stridescope::advice
