#include "report/html/listing.hpp"

#include <algorithm>
#include <set>

#include "advice/wording.hpp"
#include "profile/fields.hpp"
#include "report/summary.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

// Of a longer file, only the lines near those that ran are listed.
constexpr int kLongestWholeFile = 400, kLinesAround = 3;
// Of a program with more than a few rows, lines that cost less than this have no counters on the page.
constexpr double kSmallestShareExplained = 5e-4;
constexpr std::size_t kFewRows = 2000;

Markup line_html(const std::string& owner, const profile::Line& line, const advice::Context& context) {
  Markup html("<p><b>{}</b> in {}: {}</p>{}", line.array.empty() ? "Other work" : line.array, owner, line_text(line),
              metrics_html(line.metrics));
  for (const SourceLine& where : line.inlined)
    html.add(R"(<p class="quiet">Inlined from {}</p>)", context.place(where));
  Markup code;
  for (const std::string& instruction : machine_lines(line)) code.add("{}\n", instruction);
  return code.empty() ? html : html.add(R"(<pre tabindex="0">{}</pre>)", code);
}

}  // namespace

Markup metrics_html(const profile::Metrics& metrics) {
  Markup items;
  for (std::size_t i = 0; i < profile::kMetrics.size(); ++i) {
    const auto metric = static_cast<profile::Metric>(i);
    if (metrics[metric] != 0)
      items.add("<div><dt>{}</dt><dd>{}</dd></div>", name_of(metric), advice::format_metric(metric, metrics[metric]));
  }
  return Markup(R"(<dl class="metrics">{}</dl>)", items);
}

Listing::Listing(const advice::Context& context) : context_(context) {
  const profile::Profile& profile = context.profile();
  const auto add = [&](const auto& lines, const std::string& owner) {
    for (const profile::Line& line : lines) {
      ListedLine& entry = row(line.where);
      entry.share += context.time_share(line.metrics);
      entry.lines.emplace_back(owner, &line);
      files_[line.where.file].share += context.time_share(line.metrics);
    }
  };
  for (const profile::Kernel& kernel : profile.kernels) add(kernel.lines, kernel.name);
  if (profile.cpu) add(profile.cpu->lines, "CPU code");
  for (std::size_t i = 0; i < profile.findings.size(); ++i) {
    row(profile.findings[i].where).findings.push_back(i);
    for (const SourceLine& where : profile.findings[i].related) row(where);
  }
  for (const auto& [name, file] : files_) rows_ += file.rows.size();
}

Listing::ListedLine& Listing::row(const SourceLine& where) {
  return files_.try_emplace(where.file, File{files_.size()}).first->second.rows[where.line];
}

Markup Listing::link(const SourceLine& where) const {
  const auto file = files_.find(where.file);
  if (file == files_.end() || !file->second.rows.contains(where.line)) return Markup("{}", context_.place(where));
  return Markup(R"(<a href="#s{}-{}">{}</a>)", file->second.number, where.line, context_.place(where));
}

Markup Listing::row_html(const SourceLine& where, const File& file) const {
  static const ListedLine kIdle;
  const auto found = file.rows.find(where.line);
  const ListedLine& row = found != file.rows.end() ? found->second : kIdle;
  const std::string number = where.line > 0 ? std::to_string(where.line) : "?";
  Markup cells(R"(<span class="heat" style="--share:{:.0f}%">{}</span><span class="number">{}</span><code>{}</code>)",
               100 * std::clamp(row.share, 0.0, 1.0), row.share >= 0.0005 ? format_share(row.share) : "", number,
               context_.source_line(where));

  Markup tags, details;
  for (const std::size_t index : row.findings) {
    const profile::Finding& finding = context_.profile().findings[index];
    tags.add(R"(<a class="tag {}" href="#finding-{}">{}. {}</a>)", name_of(finding.severity), index + 1, index + 1,
             name_of(finding.rule));
  }
  if (row.share >= kSmallestShareExplained || rows_ <= kFewRows || !tags.empty()) {
    for (const auto& [owner, line] : row.lines) details += line_html(owner, *line, context_);
  }
  const Markup body =
      details.empty()
          ? Markup(R"(<div class="cells">{}</div>)", cells)
          : Markup(R"(<details><summary class="cells">{}</summary><div class="counters">{}</div></details>)", cells,
                   details);
  return Markup("<div class=\"row\" id=\"s{}-{}\">{}{}</div>\n", file.number, where.line, body,
                tags.empty() ? tags : Markup(R"(<span class="tags">{}</span>)", tags));
}

Markup Listing::file_html(const std::string& name, const File& file) const {
  const auto length = static_cast<int>(context_.source_lines(name).size());
  const int reach = length <= kLongestWholeFile ? length : kLinesAround;
  std::set<int> shown;
  int next = 1;
  for (const auto& [number, row] : file.rows) {
    shown.insert(number);
    if (number > length) continue;
    for (next = std::max(next, number - reach); next <= std::min(length, number + reach); ++next) shown.insert(next);
  }
  Markup rows;
  for (int previous = 0; const int number : shown) {
    if (number - 1 > previous) rows.add(R"(<div class="skip">⋯</div>)");
    rows += row_html({name, number}, file);
    previous = number;
  }
  const bool has_findings =
      std::ranges::any_of(file.rows, [](const auto& row) { return !row.second.findings.empty(); });
  return Markup(
      R"(<details class="file"{}><summary><b>{}</b> <span class="quiet">{} of the time{}</span></summary><div class="listing">{}</div></details>)",
      has_findings || file.share >= 0.05 ? " open" : "", context_.place({name}), format_share(file.share),
      length == 0 ? "; its text was not found" : "", rows);
}

Markup Listing::html() const {
  std::vector<const std::pair<const std::string, File>*> files;
  for (const auto& file : files_) files.push_back(&file);
  std::ranges::stable_sort(files, std::ranges::greater(), [](const auto* file) { return file->second.share; });
  Markup html;
  for (const auto* file : files) html += file_html(file->first, file->second);
  return html;
}

}  // namespace stridescope::report
