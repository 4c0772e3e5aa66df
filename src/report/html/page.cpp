#include "report/html/page.hpp"

#include <algorithm>

#include "advice/wording.hpp"
#include "profile/fields.hpp"
#include "report/html/canvas.hpp"
#include "report/html/document.hpp"
#include "report/html/figures.hpp"
#include "report/html/flame_graph.hpp"
#include "report/html/listing.hpp"
#include "report/html/overview.hpp"
#include "report/html/timeline_figure.hpp"
#include "report/library_calls.hpp"
#include "report/summary.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using profile::Finding;
using profile::Severity;

constexpr std::size_t kFindingsOpen = 5, kFindingsDrawn = 100;
constexpr std::size_t kKernelsLeading = 3, kKernelsDrawn = 50;
constexpr double kLeadingShare = 0.1;

// `together` is the same fix along with others.
Markup before_and_after(const profile::Checked& checked, const profile::Checked* together = nullptr) {
  const double scale = std::max({checked.before, checked.after, 1e-9});
  const auto row = [&](std::string_view label, std::string_view style, double value) {
    return Markup("<span>{}</span>{}<span>{}</span>", label, bar(style, value / scale),
                  advice::format_metric(checked.metric, value));
  };
  Markup rows("{}{}", row("now", "slow", checked.before), row(together ? "alone" : "fixed", "fast", checked.after));
  if (together) rows += row("together", "fast", together->after);
  return Markup(R"(<div class="gain" aria-hidden="true">{}</div>)", rows);
}

Markup patch_html(const std::string& patch) {
  Markup lines;
  for (const std::string_view line : split_lines(patch)) {
    lines.add("<span class=\"{}\">{}</span>\n",
              line.starts_with('+')   ? "added"
              : line.starts_with('-') ? "removed"
                                      : "",
              line);
  }
  return Markup(R"(<pre class="patch" tabindex="0" aria-label="A patch for git apply">{}</pre>)", lines);
}

class Page {
 public:
  explicit Page(const profile::Profile& profile) : profile_(profile), context_(profile), listing_(context_) {}

  Markup body() const {
    return Markup("{}<main>{}{}{}{}{}{}</main>", header(), section("timeline", "Timeline", timeline_figure(context_)),
                  leading_kernels(), section("findings", "Findings", findings()), section("run", "The run", run()),
                  section("source", "Source", listing_.html()), section("notes", "Notes", notes()));
  }

 private:
  Markup header() const {
    Markup html(R"(<header><p class="quiet"><b>stridescope</b> <code>{}</code></p><h1>{}</h1>)", profile_.run.command,
                profile_.verdict.empty() ? "Report" : profile_.verdict);
    for (const std::string& setup : setup_lines(profile_)) html.add(R"(<p class="quiet">Modelled on {}.</p>)", setup);
    for (const std::string& caveat : caveats(profile_)) html.add(R"(<p class="alert warning">{}</p>)", caveat);
    for (const std::string& failure : profile_.failures)
      html.add(R"(<p class="alert error">Not modelled: {}</p>)", failure);
    return html.add("</header>\n");
  }

  bool leads(const profile::Kernel& kernel, std::size_t rank) const {
    return rank == 0 || (rank < kKernelsLeading && context_.time_share(kernel.metrics) >= kLeadingShare);
  }

  Markup leading_kernels() const {
    Markup html;
    for (std::size_t rank = 0; const profile::Kernel* kernel : kernels_by_time(profile_)) {
      if (leads(*kernel, rank++)) html += kernel_card(*kernel);
    }
    return html;
  }

  Markup quote(const SourceLine& where) const {
    return Markup(R"(<div class="quote">{}<code>{}</code></div>)", listing_.link(where),
                  trim(context_.source_line(where)));
  }

  const profile::Checked* together(std::size_t index) const {
    const profile::Checked& alone = *profile_.findings[index].fix.checked;
    for (const profile::CombinedFix& combined : profile_.combined_fixes) {
      const bool gains_more = combined.checked.metric == alone.metric && combined.checked.after < alone.after;
      if (gains_more && std::ranges::count(combined.findings, index) > 0) return &combined.checked;
    }
    return nullptr;
  }

  Markup fix_html(std::size_t index) const {
    const profile::Fix& fix = profile_.findings[index].fix;
    Markup html;
    if (!fix.text.empty()) html.add("<p><b>Fix:</b> {}</p>", fix.text);
    if (!fix.patch.empty()) html += patch_html(fix.patch);
    if (!fix.patch_proof.empty()) html.add(R"(<p class="quiet">{}</p>)", fix.patch_proof);
    if (!fix.replay.empty())
      html.add(R"(<p class="{}">{}</p>)", fix.checked ? "checked" : "quiet", replace_all(fix.replay, "->", "→"));
    if (fix.checked) html += before_and_after(*fix.checked, together(index));
    return html;
  }

  Markup finding(const Finding& finding, std::size_t number) const {
    const profile::Kernel* kernel = context_.kernel(finding.symbol);
    const profile::Dialect dialect = kernel ? kernel->dialect : profile::Dialect::cuda;
    const bool error = finding.severity == Severity::error;
    Markup html(
        R"(<details class="finding {}" id="finding-{}"{}><summary><span class="title"><b>{}. {}</b> <code>{}</code> <span class="quiet">{}{}</span></span>)",
        name_of(finding.severity), number, number <= kFindingsOpen && finding.severity != Severity::note ? " open" : "",
        number, name_of(finding.rule), finding.array, context_.place(finding.where),
        kernel ? " in " + kernel->name : "");
    if (!error && finding.cost_share > 0)
      html.add(R"(<span class="cost">{}{}</span>)", bar("slow", finding.cost_share), share_text(finding));
    html.add(R"(<span class="tag {0}">{0}</span></summary><div class="body">{1})", name_of(finding.severity),
             quote(finding.where));
    for (const SourceLine& where : finding.related) {
      if (where != finding.where) html += quote(where);
    }
    return html.add("<p>{}</p>{}{}</div></details>\n", finding.message,
                    number <= kFindingsDrawn ? figures(finding, dialect) : Markup(), fix_html(number - 1));
  }

  // A combined fix stands before the first of its findings.
  Markup findings() const {
    Markup html;
    for (std::size_t i = 0; i < profile_.findings.size(); ++i) {
      for (const profile::CombinedFix& combined : profile_.combined_fixes) {
        if (combined.findings.empty() || combined.findings.front() != i) continue;
        html.add(R"(<div class="combined"><p class="checked">{}</p>{}</div>)",
                 replace_all(combined_text(combined, context_), "->", "→"), before_and_after(combined.checked));
      }
      html += finding(profile_.findings[i], i + 1);
    }
    return html;
  }

  Markup run() const {
    Markup html;
    for (std::size_t rank = 0; const profile::Kernel* kernel : kernels_by_time(profile_)) {
      const double share = context_.time_share(kernel->metrics);
      html.add(
          R"(<details class="kernel"><summary><span class="title"><code>{}</code> {}</span><span class="cost">{}{}</span></summary><div class="body">)",
          launch_text(*kernel), cost_text(*kernel), bar("plain", share), format_share(share));
      if (kernel->next_limit)
        html.add("<p>The next limit is {}.</p>", advice::describe_limit(*kernel->next_limit, kernel->dialect));
      if (!leads(*kernel, rank) && rank < kKernelsDrawn) html += kernel_figures(*kernel);
      ++rank;
      html.add("{}</div></details>\n", metrics_html(kernel->metrics));
    }
    if (!profile_.library_calls.empty()) {
      html.add(R"(<details class="kernel" open><summary><span class="title">{}</span></summary><div class="body">)",
               kLibraryCallsHeading);
      for (const std::string& line : library_call_lines(context_)) html.add("<p>{}</p>", line);
      html.add("</div></details>\n");
    }
    if (!profile_.cpu) return html;
    const std::vector<std::string> lines = cpu_lines(profile_);
    html.add(
        R"(<details class="kernel" open><summary><span class="title"><b>CPU code</b> {}</span></summary><div class="body">)",
        lines.front());
    for (const std::string& line : std::span(lines).subspan(1)) html.add("<p>{}</p>", line);
    html += flame_graph(profile_.cpu->time);
    return html.add("{}</div></details>\n", metrics_html(profile_.cpu->metrics));
  }

  Markup notes() const {
    Markup html;
    for (const std::string& note : profile_.notes) html.add(R"(<p class="quiet">{}</p>)", note);
    return html;
  }

  const profile::Profile& profile_;
  advice::Context context_;
  Listing listing_;
};

}  // namespace

std::string to_html(const profile::Profile& profile) { return document(profile.run.command, Page(profile).body()); }

}  // namespace stridescope::report
