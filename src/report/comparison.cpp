#include "report/comparison.hpp"

#include <fmt/format.h>

#include "advice/wording.hpp"
#include "profile/fields.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using advice::Trend;

std::string row(std::string_view label, const std::string& text) {
  return fmt::format("{:<8}{}\n", label, printable_line(text));
}

}  // namespace

std::string_view trend_text(Trend trend) {
  constexpr std::string_view kTrends[] = {"same", "better", "WORSE", "new", "gone"};
  return kTrends[static_cast<int>(trend)];
}

std::string change_text(const profile::Checked& checked) {
  const auto [metric, before, after] = checked;
  const std::string text =
      fmt::format("{} -> {}", advice::format_metric(metric, before), advice::format_metric(metric, after));
  if (before <= 0 || after <= 0 || before == after) return text;
  if (after >= 2 * before) return fmt::format("{} ({}x)", text, format_number(after / before));
  if (before >= 2 * after) return fmt::format("{} ({}x less)", text, format_number(before / after));
  return fmt::format("{} ({:+.1f}%)", text, 100 * (after / before - 1));
}

std::string to_terminal(const advice::Comparison& comparison, const std::string& folder) {
  std::string out;
  for (const advice::CostChange& cost : comparison.costs) {
    const std::string_view unit = cost.time.metric == profile::Metric::stall_cycles ? ", stall cycles" : "";
    out += row(trend_text(cost.trend),
               fmt::format("{}{}{}: {}", cost.name, cost.earlier_name.empty() ? "" : " (was " + cost.earlier_name + ")",
                           unit, change_text(cost.time)));
    for (const profile::Checked& counter : cost.counters)
      out += row("", fmt::format("  {:<19}{}", name_of(counter.metric), change_text(counter)));
  }
  if (!comparison.costs.empty() && !comparison.findings.empty()) out += '\n';
  for (const auto& [kernel, finding, trend] : comparison.findings) {
    std::string text = fmt::format("{} {}  {}:{}", name_of(finding.severity), name_of(finding.rule),
                                   path_from(folder, finding.where.file), finding.where.line);
    if (!finding.array.empty()) text += "  " + finding.array;
    out += row(trend_text(trend), kernel.empty() ? text : text + "  in " + kernel);
    if (trend == Trend::added) out += row("", "  " + finding.message);
  }
  if (comparison.regressions.empty()) return out + "\nNo regression.\n";
  return out + '\n' + printable_line(fmt::format("Failed: {}.", fmt::join(comparison.regressions, "; "))) + '\n';
}

}  // namespace stridescope::report
