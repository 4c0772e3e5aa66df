#include <algorithm>
#include <charconv>

#include "advice/advise.hpp"
#include "cli/outputs.hpp"
#include "profile/json.hpp"
#include "profile/merge.hpp"
#include "report/terminal.hpp"
#include "support/error.hpp"

namespace stridescope::cli {
namespace {

// Older profiles have the names of threads' own arrays only in their findings.
void keep_local_names(profile::Profile& profile) {
  const auto name = [&](auto& use, const std::string& symbol) {
    if (use.space != profile::Space::local || !use.array.empty()) return;
    for (const profile::Finding& finding : profile.findings) {
      const bool is_local = finding.rule == profile::Rule::local_memory || finding.severity == profile::Severity::error;
      if (is_local && finding.symbol == symbol && finding.where == use.where) use.array = finding.array;
    }
  };
  for (profile::Kernel& kernel : profile.kernels) {
    for (profile::Line& line : kernel.lines) name(line, kernel.symbol);
  }
  for (profile::Fault& fault : profile.faults) name(fault, fault.symbol);
}

profile::Profile read_merged(const Words& files) {
  if (files.size() == 1) {
    profile::Profile only = profile::read_profile(files.front());
    if (only.verdict.empty()) only.verdict = advice::verdict(only);
    return only;
  }
  profile::Merger merger;
  std::vector<profile::Finding> patched;
  for (const std::string& file : files) {
    profile::Profile part = profile::read_profile(file);
    keep_local_names(part);
    std::ranges::copy_if(part.findings, std::back_inserter(patched),
                         [](const auto& one) { return !one.fix.patch.empty(); });
    try {
      merger.add(part);
    } catch (const Error& error) {
      throw Error("{}: {}", file, error.what());
    }
  }
  profile::Profile merged = merger.total();
  advice::advise(merged);
  // A patch of CPU code was proved from source that only its own run had.
  for (profile::Finding& finding : merged.findings) {
    const auto same = std::ranges::find_if(patched, [&](const profile::Finding& other) {
      return other.rule == finding.rule && other.where == finding.where && other.fix.text == finding.fix.text;
    });
    if (same == patched.end() || !finding.fix.patch.empty()) continue;
    finding.fix.patch = same->fix.patch;
    finding.fix.patch_proof = same->fix.patch_proof;
  }
  return merged;
}

SourceLine parse_place(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  SourceLine where{text.substr(0, colon)};
  if (colon != text.npos) std::from_chars(text.data() + colon + 1, text.data() + text.size(), where.line);
  if (where.line <= 0) throw Error("--line takes FILE:LINE, and not `{}`", text);
  return where;
}

class Report : public Command {
 public:
  Syntax syntax() override {
    Syntax syntax{{{"PROFILE.json", &files_, "", "Profiles to render; several are merged and advised as one run"}}};
    outputs_.add_options(syntax);
    syntax.options.push_back({"--line", &line_, "FILE:LINE", "Print only that line's counters and machine code"});
    return syntax;
  }

  int run() override {
    if (files_.empty()) throw Error("name a profile, as written by `stridescope run --json FILE`");
    outputs_.check();
    const profile::Profile profile = read_merged(files_);
    if (line_.empty()) {
      outputs_.write(profile, stdout);
    } else {
      fmt::print("{}", report::line_to_terminal(profile, parse_place(line_)));
    }
    return outputs_.status(profile);
  }

 private:
  Words files_;
  std::string line_;
  Outputs outputs_;
};

}  // namespace

extern const CommandInfo kReport = {"report", "PROFILE.json... [OPTIONS]", "Render saved profiles, merging several",
                                    []() -> std::unique_ptr<Command> { return std::make_unique<Report>(); }};

}  // namespace stridescope::cli
