#include "report/terminal.hpp"

#include <algorithm>
#include <set>

#include "advice/wording.hpp"
#include "profile/fields.hpp"
#include "report/cpu_time.hpp"
#include "report/library_calls.hpp"
#include "report/summary.hpp"
#include "report/timeline.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using profile::Finding;
using profile::Metric;
using profile::Severity;

constexpr std::size_t kKernelsShown = 8, kWarningsShown = 10, kErrorsShown = 20, kNotesShown = 3, kLinesShown = 5;
constexpr std::size_t kRelatedShown = 4, kLongestSourceLine = 200, kLongestHint = 60;
constexpr double kSmallestShareShown = 0.02, kSmallestShareExplained = 0.05;
constexpr std::size_t kShapesShown = 4;

constexpr std::string_view kPlain, kBold = "1", kDim = "2", kRed = "1;31", kGreen = "32", kYellow = "1;33";

// All text leaves through paint, which makes it harmless.
class Report {
 public:
  Report(const profile::Profile& profile, const TerminalStyle& style)
      : profile_(profile), context_(profile), style_(style) {}

  std::string text() && {
    out_ += '\n';
    for (const std::string& setup : setup_lines(profile_)) line(0, "stridescope: " + setup, kDim);
    timeline();
    kernels();
    library_calls();
    cpu();
    findings();
    costliest_lines();
    closing();
    return std::move(out_);
  }

 private:
  std::string paint(std::string_view text, std::string_view colour) const {
    std::string safe = printable_line(text);
    return style_.colour && !colour.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", colour, safe) : safe;
  }

  void line(std::size_t indent, std::string_view text, std::string_view colour = kPlain) {
    out_.append(indent, ' ').append(paint(text, colour)) += '\n';
  }

  void gap() {
    if (out_.size() > 1 && !out_.ends_with("\n\n")) out_ += '\n';
  }

  void paragraph(std::size_t indent, std::string_view text, std::string_view colour = kPlain) {
    const std::size_t room = style_.width - indent;
    for (std::string_view rest : split_lines(text)) {
      for (std::size_t space; rest.size() > room && (space = rest.rfind(' ', room)) != rest.npos;
           rest.remove_prefix(space + 1)) {
        line(indent, rest.substr(0, space), colour);
      }
      line(indent, rest, colour);
    }
  }

  std::size_t limit(std::size_t usual) const { return style_.everything ? SIZE_MAX : usual; }

  void more(std::size_t count, std::string_view noun) {
    if (count == 0) return;
    line(
        0,
        fmt::format("... and {} (--all shows them)", counted(static_cast<double>(count), fmt::format("more {}", noun))),
        kDim);
  }

  void timeline() {
    if (!profile_.timeline || profile_.timeline->shares.total_ns() <= 0) return;
    gap();
    out_ += paint("The program", kBold);
    line(1, fmt::format("on {}: {}", profile_.gpu_device.value_or("the GPU"), timeline_text(*profile_.timeline)));
  }

  void kernels() {
    gap();
    const auto kernels = kernels_by_time(profile_);
    const std::size_t shown = std::min(kernels.size(), limit(kKernelsShown));
    for (const profile::Kernel* kernel : std::span(kernels).first(shown)) {
      out_ += paint(launch_text(*kernel), kBold);
      line(1, fmt::format("on {}: {}", profile_.gpu_device.value_or("the GPU"), cost_text(*kernel)));
      if (kernel != kernels.front() && context_.time_share(kernel->metrics) < kSmallestShareExplained &&
          !style_.everything)
        continue;
      for (const std::string& text : {floor_text(*kernel), units_text(*kernel)}) paragraph(3, text, kDim);
      for (const std::string& text : shape_lines(*kernel, limit(kShapesShown))) paragraph(3, text, kDim);
    }
    more(kernels.size() - shown, "kernel");
  }

  void library_calls() {
    const std::vector<std::string> lines = library_call_lines(context_);
    if (lines.empty()) return;
    gap();
    line(0, kLibraryCallsHeading, kBold);
    const std::size_t shown = std::min(lines.size(), limit(kKernelsShown));
    for (const std::string& text : std::span(lines).first(shown)) line(3, text);
    more(lines.size() - shown, "line");
  }

  void cpu() {
    if (!profile_.cpu) return;
    gap();
    const std::vector<std::string> lines = cpu_lines(profile_);
    out_ += paint("CPU code", kBold);
    line(1, fmt::format("on {}: {}", profile_.cpu_device.value_or("this machine"), lines.front()));
    for (const std::string& text : std::span(lines).subspan(1)) paragraph(3, text);
    for (const std::string& text : function_lines(profile_, limit(kLinesShown))) line(3, text);
  }

  void quote(const SourceLine& where, const std::string& file) {
    const std::string_view source = trim(context_.source_line(where)).substr(0, kLongestSourceLine);
    if (source.empty() && where.file == file) return;
    const std::string label = where.file == file ? std::to_string(where.line) : context_.place(where);
    out_ += paint(fmt::format("   {:>4} |", label), kDim);
    line(2, source);
  }

  void heading(const Finding& finding, std::size_t number) {
    const bool error = finding.severity == Severity::error;
    // As compilers write it, so that editors can jump to the line.
    if (finding.where.line > 0) out_ += paint(context_.place(finding.where) + ": ", kBold);
    out_ += paint(fmt::format("{}: {}. {}", name_of(finding.severity), number, name_of(finding.rule)),
                  error                                   ? kRed
                  : finding.severity == Severity::warning ? kYellow
                                                          : kBold);
    std::string rest = finding.where.line > 0 ? "" : "  " + context_.place(finding.where);
    if (!finding.array.empty()) rest += "  " + finding.array;
    const profile::Kernel* kernel = context_.kernel(finding.symbol);
    if (kernel && profile_.kernels.size() > 1) rest += "  in " + kernel->name;
    if (!error && finding.cost_share > 0) rest += fmt::format("  ({})", share_text(finding));
    line(0, rest);
  }

  // A message's first sentence gives the facts. The others teach, which once is enough.
  std::string without_repeated_lessons(const std::string& message) {
    std::string text;
    for (std::size_t start = 0, end = 0; start < message.size(); start = end + 1) {
      end = std::min(message.find(". ", start), message.size() - 1) + 1;
      const std::string sentence = message.substr(start, end - start);
      if (start == 0) {
        text = sentence;
      } else if (lessons_.insert(sentence).second || style_.everything) {
        text += ' ' + sentence;
      }
    }
    return text;
  }

  void finding(const Finding& finding, std::size_t number) {
    gap();
    heading(finding, number);
    quote(finding.where, finding.where.file);
    for (const SourceLine& where :
         std::span(finding.related).first(std::min(finding.related.size(), limit(kRelatedShown)))) {
      if (where != finding.where) quote(where, finding.where.file);
    }
    const profile::Fix& fix = finding.fix;
    const bool withdrawn = finding.severity == Severity::note && fix.text.empty() && !fix.replay.empty();
    if (!withdrawn || style_.everything) {
      const std::string advice = fix.text.empty() ? "" : "\nFix: " + fix.text;
      const std::size_t first = first_to_say_.try_emplace(finding.message + advice, number).first->second;
      paragraph(3,
                first == number ? without_repeated_lessons(finding.message) + advice : fmt::format("As in {}.", first));
    }
    paragraph(3, fix.replay, fix.checked ? kGreen : kDim);
    paragraph(3, fix.patch_proof, kDim);
    // At the margin, so that it can be pasted into `git apply`.
    for (const std::string_view text : split_lines(fix.patch)) {
      line(0, text, text.starts_with('+') ? kGreen : text.starts_with('-') ? "31" : kDim);
    }
  }

  void findings() {
    const std::size_t limits[] = {limit(kErrorsShown), limit(kWarningsShown), limit(kNotesShown)};
    std::size_t seen[3] = {}, hidden = 0;
    for (std::size_t i = 0; i < profile_.findings.size(); ++i) {
      const auto severity = static_cast<std::size_t>(profile_.findings[i].severity);
      if (++seen[severity] > limits[severity]) {
        ++hidden;
      } else {
        finding(profile_.findings[i], i + 1);
      }
    }
    gap();
    more(hidden, "finding");
    for (const profile::CombinedFix& combined : profile_.combined_fixes)
      paragraph(0, combined_text(combined, context_), kGreen);
  }

  void costliest_lines() {
    std::vector<std::pair<double, const profile::Line*>> lines;
    const auto add = [&](const auto& candidates) {
      for (const profile::Line& line : candidates) {
        const double share = context_.time_share(line.metrics);
        if (share >= kSmallestShareShown || style_.everything) lines.emplace_back(share, &line);
      }
    };
    for (const profile::Kernel& kernel : profile_.kernels) add(kernel.lines);
    if (profile_.cpu) add(profile_.cpu->lines);
    if (lines.empty()) return;
    std::ranges::stable_sort(lines, std::ranges::greater(), [](const auto& entry) { return entry.first; });
    lines.resize(std::min(lines.size(), limit(kLinesShown)));

    std::size_t place_width = 0, array_width = 0;
    for (const auto& [share, entry] : lines) {
      place_width = std::max(place_width, context_.place(entry->where).size());
      array_width = std::max(array_width, entry->array.size());
    }
    gap();
    line(0, profile_.kernels.empty() ? "Where the stalls are" : "Where the time goes", kBold);
    for (const auto& [share, entry] : lines) {
      // Where no array says what the line does, its text has to.
      const std::string_view hint = entry->array.empty() ? trim(context_.source_line(entry->where)) : "";
      line(1, fmt::format("{:>5}  {:<{}}  {:<{}}  {}{}{:.{}}", format_share(share), context_.place(entry->where),
                          place_width, entry->array, array_width, line_text(*entry), hint.empty() ? "" : ": ",
                          printable(hint), kLongestHint));
    }
  }

  void closing() {
    gap();
    for (const std::string& note : profile_.notes) paragraph(0, "Note: " + note, kDim);
    for (const std::string& caveat : caveats(profile_)) paragraph(0, caveat, kYellow);
    for (const std::string& failure : profile_.failures) paragraph(0, "Not modelled: " + failure, kRed);
    paragraph(0, profile_.verdict, kBold);
  }

  const profile::Profile& profile_;
  advice::Context context_;
  TerminalStyle style_;
  std::map<std::string, std::size_t> first_to_say_;
  std::set<std::string> lessons_;
  std::string out_;
};

std::string line_details(const advice::Context& context, const profile::Line& line, const std::string& owner) {
  std::string text = fmt::format("{}  {}  in {}\n   {}\n", context.place(line.where), line.array, owner,
                                 trim(context.source_line(line.where)));
  for (const SourceLine& inlined : line.inlined) text += fmt::format("   inlined from {}\n", context.place(inlined));
  for (std::size_t i = 0; i < profile::kMetrics.size(); ++i) {
    const auto metric = static_cast<Metric>(i);
    if (line.metrics[metric] == 0) continue;
    text += fmt::format("   {:<26}{}\n", profile::name_of(metric), advice::format_metric(metric, line.metrics[metric]));
  }
  for (const std::string& instruction : machine_lines(line)) text += fmt::format("      {}\n", instruction);
  return printable(text) + '\n';
}

}  // namespace

std::string to_terminal(const profile::Profile& profile, const TerminalStyle& style) {
  return Report(profile, style).text();
}

std::string line_to_terminal(const profile::Profile& profile, const SourceLine& where) {
  const advice::Context context(profile);
  std::string text;
  const auto add = [&](const auto& lines, const std::string& owner) {
    for (const profile::Line& line : lines) {
      const bool same_file = line.where.file == where.file || line.where.file.ends_with('/' + where.file);
      if (same_file && line.where.line == where.line) text += line_details(context, line, owner);
    }
  };
  for (const profile::Kernel& kernel : profile.kernels) add(kernel.lines, kernel.name);
  if (profile.cpu) add(profile.cpu->lines, "CPU code");
  if (text.empty()) throw Error("the profile holds nothing for {}:{}", where.file, where.line);
  return text;
}

}  // namespace stridescope::report
