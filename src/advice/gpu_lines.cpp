#include "advice/gpu_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/replayed.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kLineBytes = 128;

void fold(Findings& lines) {
  // A note that stands for a warning's lines would hide it.
  const auto weight = [](const profile::Finding& line) {
    return std::pair(line.severity == profile::Severity::warning, line.cost_share);
  };
  profile::Finding first = *std::ranges::max_element(lines, {}, weight);
  for (const profile::Finding& other : lines) {
    if (other.where == first.where) continue;
    first.cost_share += other.cost_share;
    first.related.push_back(other.where);
  }
  lines = {std::move(first)};
}

}  // namespace

std::vector<double> LineInHand::addresses_after() const {
  if (change == nullptr || !change->outcome.addresses.contains(line.array)) return {};
  return change->outcome.addresses.at(line.array);
}

Findings from_lines(const Context& context, Rule rule, profile::Space space,
                    const std::function<double(const LineInHand&)>& judge) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    std::map<std::string, Findings> arrays;
    for (const profile::Line& line : kernel.lines) {
      if (line.space != space) continue;
      profile::Finding finding{.rule = rule, .symbol = kernel.symbol, .where = line.where, .array = line.array};
      if (space == profile::Space::local && line.array.empty()) finding.array = kUnnamedLocalArray;
      const double saved = judge({kernel, line, line.example.value_or(profile::AccessExample()),
                                  terms_for(context, kernel.symbol), context.best_change(finding), finding});
      if (!(saved > 0)) continue;
      finding.cost_share = saved * context.time_share(line.metrics);
      arrays[line.array].push_back(std::move(finding));
    }
    for (auto& [array, lines] : arrays) {
      fold(lines);
      std::ranges::move(lines, std::back_inserter(findings));
    }
  }
  return findings;
}

Findings from_changes(const Context& context, Rule rule, const std::function<void(const ChangeInHand&)>& word) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    const std::size_t first = findings.size();
    for (const profile::Trial* trial : context.trials(kernel.symbol)) {
      const profile::Change& change = trial->changes.front();
      const auto is_answered = [&](const profile::Finding& known) { return answers(change, known); };
      if (trial->changes.size() != 1 || change.rule != rule || gain(trial->checked) < kSmallestGain ||
          std::any_of(findings.begin() + static_cast<std::ptrdiff_t>(first), findings.end(), is_answered))
        continue;
      profile::Finding& finding = findings.emplace_back(profile::Finding{.rule = rule,
                                                                         .symbol = kernel.symbol,
                                                                         .where = change.where,
                                                                         .array = change.array,
                                                                         .related = change.related});
      if (finding.where.line == 0) finding.where = change.related.empty() ? kernel.where : change.related.front();
      word({kernel, terms_for(context, kernel.symbol), change, trial->checked, finding});
      if (finding.message.empty()) findings.pop_back();
    }
  }
  return findings;
}

std::string launch_words(double blocks, double threads, const Terms& terms) {
  return fmt::format("{} of {}", counted(blocks, terms.block), counted(threads, terms.thread));
}

void advise_spreading(const profile::SpreadLoop& spread, const profile::Kernel& kernel, const Terms& terms,
                      profile::Fix& fix) {
  const std::string launch = launch_words(spread.blocks, spread.threads, terms);
  if (spread.cooperates) {
    fix.text = fmt::format("Launch {}. The loop already steps by the size of the {}, so each {} makes fewer trips{}.",
                           launch, terms.block, terms.thread,
                           spread.reduces ? "; whatever combines their results must allow for that many" : "");
    fix.replay = "with " + launch;
    return;
  }
  const double each = spread.threads_each;
  const std::string group =
      each == kernel.facts.warp_width ? fmt::format("a {}", terms.warp) : counted(each, terms.thread);
  const bool by_shuffles = spread.across_lanes && each <= kernel.facts.warp_width && !terms.shuffle.empty();
  const std::string combine = spread.reduces
                                  ? fmt::format(", and combine their results {} {}", by_shuffles ? "with" : "in",
                                                by_shuffles ? terms.shuffle : terms.shared)
                                  : "";
  if (spread.across_lanes) {
    fix.text =
        fmt::format("Give each row to {0}: let lane i take elements i, i + {1}, i + {2} and so on{3}. Launch {4}.",
                    group, each, 2 * each, combine, launch);
    fix.replay = fmt::format("with {} for each row", group);
  } else {
    fix.text = fmt::format(
        "The {0} trips of this loop do not depend on each other{1}, so share them among {2} {3}s in different {4}s: "
        "let the i-th take trips i, i + {2} and so on{5}. Launch {6}.",
        format_count(spread.trips), spread.reduces ? " but for a sum or the like" : "", each, terms.thread, terms.warp,
        combine, launch);
    fix.replay = fmt::format("with each loop shared by {}", counted(each, terms.thread));
  }
}

double usual_stride(const std::vector<double>& addresses) {
  std::map<double, int> votes;
  int steps = 0;
  for (std::size_t lane = 1; lane < addresses.size(); ++lane) {
    const double step = std::abs(addresses[lane] - addresses[lane - 1]);
    if (addresses[lane] < 0 || addresses[lane - 1] < 0 || step == 0) continue;
    ++votes[step];
    ++steps;
  }
  const auto usual = std::ranges::find_if(votes, [&](const auto& vote) { return 2 * vote.second > steps; });
  return usual != votes.end() ? usual->first : 0;
}

std::vector<double> from_line_start(std::vector<double> addresses) {
  double lowest = HUGE_VAL;
  for (const double address : addresses) lowest = address >= 0 ? std::min(lowest, address) : lowest;
  for (double& address : addresses) address -= address >= 0 ? std::floor(lowest / kLineBytes) * kLineBytes : 0;
  return addresses;
}

}  // namespace stridescope::advice
