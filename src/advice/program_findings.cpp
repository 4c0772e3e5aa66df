#include "advice/program_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "advice/wording.hpp"

namespace stridescope::advice {
namespace {

constexpr double kSmallestShareOfAWarning = 0.05, kSmallestShareOfANote = 0.02;

}  // namespace

Findings from_savings(const Context& context, Rule rule, std::initializer_list<profile::Remedy> remedies,
                      const WordSaving& word) {
  const std::optional<profile::Timeline>& timeline = context.profile().timeline;
  if (!timeline || timeline->shares.total_ns() <= 0) return {};
  const double total_ns = timeline->shares.total_ns();
  std::map<SourceLine, profile::Finding> best;
  for (const profile::Saving& saving : timeline->savings) {
    const double share = std::min(saving.saved_ns / total_ns, 1.0);
    if (std::ranges::count(remedies, saving.remedy) == 0 || share < kSmallestShareOfANote) continue;
    profile::Finding finding{
        .rule = rule,
        .severity = share < kSmallestShareOfAWarning ? profile::Severity::note : profile::Severity::warning,
        .symbol = saving.symbol,
        .where = saving.where,
        .array = saving.array,
        .cost_share = share,
        .related = saving.related};
    if (!word(saving, finding)) continue;
    finding.fix.checked = {profile::Metric::duration_ns, total_ns, std::max(total_ns - saving.saved_ns, 1.0)};
    finding.fix.replay = fmt::format("Replayed on the program's timeline: {}.", describe_change(*finding.fix.checked));
    profile::Finding& kept = best[saving.where];
    if (share > kept.cost_share) kept = std::move(finding);
  }
  Findings findings;
  for (auto& [where, finding] : best) findings.push_back(std::move(finding));
  return findings;
}

bool is_opencl(const std::string& call) { return call.starts_with("cl"); }

std::string array_or(const profile::Saving& saving, const char* otherwise) {
  return saving.array.empty() ? otherwise : saving.array;
}

const char* direction_of(const profile::Saving& saving) {
  return saving.kind == profile::WorkKind::upload ? "to the device" : "to the host";
}

}  // namespace stridescope::advice
