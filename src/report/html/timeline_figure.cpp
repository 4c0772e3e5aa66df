#include "report/html/timeline_figure.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "report/timeline.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::TimelineSpan;
using profile::WorkKind;

constexpr std::size_t kMostSpans = 2000, kMostTracks = 24;
constexpr double kWidth = 1000, kLabels = 110, kRow = 20, kAxis = 18, kLetter = 6.2;

const char* colour_of(WorkKind kind) {
  switch (kind) {
    case WorkKind::kernel: return "var(--blue)";
    case WorkKind::upload:
    case WorkKind::download:
    case WorkKind::copy:
    case WorkKind::fill: return "var(--orange)";
    case WorkKind::migration:
    case WorkKind::host_access: return "var(--red)";
    case WorkKind::allocation:
    case WorkKind::release: return "var(--amber)";
    case WorkKind::range: return "var(--green)";
    default: return "var(--edge)";
  }
}

Markup legend(const profile::TimeShares& shares) {
  Markup html;
  for (const TimePart& part : time_parts(shares)) {
    html.add(R"(<span style="color:{}" aria-hidden="true">■</span> {} {} ({}) &nbsp; )", colour_of(part.kind),
             format_share(part.ns / shares.total_ns()), part.name, format_duration(part.ns));
  }
  return html;
}

Markup box(const TimelineSpan& span, double x, double y, double width, const advice::Context& context) {
  const std::string name = span.name.empty() ? std::string(name_of(span.kind)) : span.name;
  Markup html(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"><title>{}: {}{}{}</title></rect>)", x,
              y + 2, std::max(width, 0.4), kRow - 4, colour_of(span.kind), name,
              format_duration(span.end_ns - span.start_ns), span.bytes > 0 ? ", " + format_bytes(span.bytes) : "",
              span.where.line != 0 ? ", " + context.place(span.where) : "");
  if (width > kLetter * static_cast<double>(name.size() + 1)) {
    html.add(R"(<text x="{:.1f}" y="{}" style="fill:var(--{});pointer-events:none">{}</text>)", x + 3, y + kRow - 6,
             span.kind == WorkKind::wait ? "text" : "card", name);
  }
  return html;
}

}  // namespace

Markup timeline_figure(const advice::Context& context) {
  const std::optional<profile::Timeline>& timeline = context.profile().timeline;
  if (!timeline || timeline->spans.empty()) return {};
  const auto spans = std::span(timeline->spans).first(std::min(timeline->spans.size(), kMostSpans));
  std::map<Track, double> rows;
  double from_ns = spans.front().start_ns, to_ns = from_ns + 1;
  for (const TimelineSpan& span : spans) {
    if (rows.size() < kMostTracks) rows.emplace(track_of(span), 0);
    from_ns = std::min(from_ns, span.start_ns);
    to_ns = std::max(to_ns, span.end_ns);
  }

  Markup drawing;
  double height = 0;
  for (auto& [track, y] : rows) {
    y = std::exchange(height, height + kRow);
    drawing.add(R"(<text x="0" y="{}">{}</text>)", y + kRow - 6, track_name(track));
  }
  const double scale = (kWidth - kLabels) / (to_ns - from_ns);
  double left_out = static_cast<double>(timeline->unlisted_spans + timeline->spans.size());
  for (const TimelineSpan& span : spans) {
    const auto row = rows.find(track_of(span));
    if (row == rows.end()) continue;
    --left_out;
    drawing += box(span, kLabels + (span.start_ns - from_ns) * scale, row->second,
                   (span.end_ns - span.start_ns) * scale, context);
  }
  for (int quarter = 0; quarter <= 4; ++quarter) {
    drawing.add(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", kLabels + quarter * (kWidth - kLabels) / 4,
                height + kAxis - 4,
                quarter == 0   ? "start"
                : quarter == 4 ? "end"
                               : "middle",
                quarter == 0 ? "0" : format_duration(quarter * (to_ns - from_ns) / 4));
  }
  return Markup(
      R"(<figure><figcaption>{}</figcaption><div style="overflow-x:auto" tabindex="0"><svg viewBox="0 0 {} {}" style="min-width:44rem" role="img" aria-label="The program's timeline, {}">{}</svg></div><figcaption class="quiet">{}</figcaption></figure>)",
      legend(timeline->shares), kWidth, height + kAxis, timeline_text(*timeline), drawing,
      left_out > 0 ? "This is the start of the run; " + counted(left_out, "later step") +
                         " are not drawn. --trace writes more of them."
                   : "");
}

}  // namespace stridescope::report
