#include "report/html/comparison_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "advice/context.hpp"
#include "advice/wording.hpp"
#include "profile/fields.hpp"
#include "report/comparison.hpp"
#include "report/html/canvas.hpp"
#include "report/html/document.hpp"
#include "report/html/overview.hpp"
#include "report/summary.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using advice::Trend;

constexpr std::size_t kCostsOpen = 3, kCostsDrawn = 50;

std::string arrows(const profile::Checked& checked) { return replace_all(change_text(checked), "->", "→"); }

Markup side(std::string_view label, const profile::Profile& profile, const std::string& name) {
  const auto kernel = std::ranges::find(profile.kernels, name, &profile::Kernel::name);
  if (kernel == profile.kernels.end()) return {};
  return Markup("<p><b>{}:</b> <code>{}</code> {}</p>{}", label, launch_text(*kernel), cost_text(*kernel),
                kernel_figures(*kernel));
}

Markup cost_html(const advice::CostChange& cost, std::size_t rank, const profile::Profile& before,
                 const profile::Profile& after) {
  const std::string_view style = cost.trend == Trend::better ? "better" : cost.trend == Trend::worse ? "worse" : "same";
  const double scale = std::max({cost.time.before, cost.time.after, 1e-9});
  Markup body(
      R"(<div class="gain" aria-hidden="true"><span>before</span>{}<span>{}</span><span>after</span>{}<span>{}</span></div>)",
      bar("plain", cost.time.before / scale), advice::format_metric(cost.time.metric, cost.time.before),
      bar(cost.trend == Trend::worse ? "slow" : "fast", cost.time.after / scale),
      advice::format_metric(cost.time.metric, cost.time.after));
  Markup counters;
  for (const profile::Checked& counter : cost.counters)
    counters.add("<div><dt>{}</dt><dd>{}</dd></div>", name_of(counter.metric), arrows(counter));
  if (!counters.empty()) body.add(R"(<dl class="metrics wide">{}</dl>)", counters);
  if (rank < kCostsDrawn) {
    body += side("Before", before, cost.earlier_name.empty() ? cost.name : cost.earlier_name);
    body += side("After", after, cost.name);
  }
  return Markup(
      R"(<details class="finding {}"{}><summary><span class="title"><code>{}</code> <span class="quiet">{}</span></span><span class="cost">{}</span><span class="tag">{}</span></summary><div class="body">{}</div></details>)",
      style, rank < kCostsOpen && cost.trend != Trend::same ? " open" : "", cost.name,
      cost.earlier_name.empty() ? "" : "was " + cost.earlier_name, arrows(cost.time), trend_text(cost.trend), body);
}

Markup finding_html(const advice::FindingChange& change, const advice::Context& context) {
  const profile::Finding& finding = change.finding;
  const std::string_view style = change.trend == Trend::removed ? "better" : name_of(finding.severity);
  return Markup(
      R"(<details class="finding {}"{}><summary><span class="title"><b>{}</b> <code>{}</code> <span class="quiet">{}{}</span></span><span class="tag">{}</span></summary><div class="body"><p>{}</p>{}</div></details>)",
      style, change.trend == Trend::added ? " open" : "", name_of(finding.rule), finding.array,
      context.place(finding.where), change.kernel.empty() ? "" : " in " + change.kernel, trend_text(change.trend),
      finding.message, finding.fix.text.empty() ? Markup() : Markup("<p><b>Fix:</b> {}</p>", finding.fix.text));
}

}  // namespace

std::string to_html(const advice::Comparison& comparison, const profile::Profile& before,
                    const profile::Profile& after) {
  const std::string verdict = comparison.regressions.empty()
                                  ? "No regression."
                                  : fmt::format("Failed: {}.", fmt::join(comparison.regressions, "; "));
  Markup header(R"(<header><p class="quiet"><b>stridescope</b> <code>{}</code> against <code>{}</code></p><h1>{}</h1>)",
                after.run.command, before.run.command, verdict);
  for (const std::string& setup : setup_lines(after)) header.add(R"(<p class="quiet">Modelled on {}.</p>)", setup);
  Markup costs, findings;
  for (std::size_t rank = 0; rank < comparison.costs.size(); ++rank)
    costs += cost_html(comparison.costs[rank], rank, before, after);
  const advice::Context context(after);
  for (const advice::FindingChange& change : comparison.findings) findings += finding_html(change, context);
  return document("comparison of " + after.run.command,
                  Markup("{}</header>\n<main>{}{}</main>", header, section("time", "Time", costs),
                         section("findings", "Findings", findings)));
}

}  // namespace stridescope::report
