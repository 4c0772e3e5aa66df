#include "advice/replayed.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "advice/wording.hpp"

namespace stridescope::advice {
namespace {

using profile::Finding;
using profile::Metric;
using profile::Trial;

// Fixes are shown together if that takes this much off what the best of them leaves.
constexpr double kSmallestGainTogether = 0.15;

bool gains(const Trial* trial) { return trial && gain(trial->checked) >= kSmallestGain; }

bool is_time(Metric metric) { return metric == Metric::duration_ns || metric == Metric::stall_cycles; }

std::size_t changes_for(const Trial& trial, const Finding& finding) {
  return std::ranges::count_if(trial.changes, [&](const auto& change) { return answers(change, finding); });
}

// The findings of one kernel, or of the CPU, with their trials.
class Group {
 public:
  struct Member {
    std::size_t index;
    Finding& finding;
    FindingTrials trials;
    double estimate;
    bool combined = false;
  };

  explicit Group(const Context& context) : context_(context) {}

  void add(std::size_t index, Finding& finding) {
    members_.push_back({index, finding, trials_of(finding, context_), finding.cost_share});
  }

  void apply(std::vector<profile::CombinedFix>& combined_fixes) {
    share_out_single_fixes();
    const Trial* together = best_combination();
    if (together) combined_fixes.push_back(combine(*together));
    for (Member& member : members_) word(member, together);
  }

 private:
  // One change, such as swapped dimensions, may cure several findings. They share its gain as their estimates do.
  void share_out_single_fixes() {
    std::map<const Trial*, std::pair<double, int>> claims;
    for (const Member& member : members_) {
      claims[member.trials.alone].first += member.estimate;
      claims[member.trials.alone].second += 1;
    }
    for (Member& member : members_) {
      const Trial* trial = member.trials.alone;
      if (!trial || (gains(trial) && !is_time(trial->checked.metric))) continue;
      const auto [estimates, count] = claims[trial];
      member.finding.cost_share =
          share_saved(trial->checked, context_) * (estimates > 0 ? member.estimate / estimates : 1.0 / count);
    }
  }

  bool beats_single_fixes(const Trial& trial) const {
    int answered = 0;
    for (const Member& member : members_) {
      if (changes_for(trial, member.finding) == 0) continue;
      const Trial* alone = member.trials.alone;
      const bool comparable = alone && alone->checked.metric == trial.checked.metric;
      if (comparable && 1 - gain(trial.checked) >= (1 - gain(alone->checked)) * (1 - kSmallestGainTogether))
        return false;
      ++answered;
    }
    return answered > 1;
  }

  const Trial* best_combination() const {
    for (const Trial* trial : context_.trials(members_.front().finding.symbol)) {
      if (trial->changes.size() > 1 && gains(trial) && beats_single_fixes(*trial)) return trial;
    }
    return nullptr;
  }

  // What the fixes gain only together is split evenly among them.
  profile::CombinedFix combine(const Trial& trial) {
    profile::CombinedFix combined{.checked = trial.checked, .limit_after = trial.limit_after};
    double extra = share_saved(trial.checked, context_);
    for (Member& member : members_) {
      member.combined = changes_for(trial, member.finding) > 0;
      if (!member.combined) continue;
      combined.findings.push_back(member.index);
      extra -= member.finding.cost_share;
    }
    for (Member& member : members_) {
      if (member.combined)
        member.finding.cost_share += std::max(0.0, extra) / static_cast<double>(combined.findings.size());
    }
    return combined;
  }

  void word(Member& member, const Trial* combination) const {
    profile::Fix& fix = member.finding.fix;
    const profile::Dialect dialect = context_.dialect(member.finding.symbol);
    const Trial* alone = member.trials.alone;
    const Trial* together = member.combined ? combination : member.trials.together;
    const std::string replayed = fix.replay.empty() ? "Replayed" : "Replayed " + fix.replay;
    if (alone && member.combined) {
      if (gain(alone->checked) > 0) fix.checked = alone->checked;
      fix.replay = fmt::format("{}, alone: {}.", replayed, describe_change(alone->checked));
    } else if (gains(alone)) {
      fix.checked = alone->checked;
      fix.replay = fmt::format("{}: {}.", replayed, describe_outcome(alone->checked, alone->limit_after, dialect));
      if (member.finding.severity == profile::Severity::warning && gain(alone->checked) < kSmallestGainForAWarning)
        member.finding.severity = profile::Severity::note;
    } else if (!alone && gains(together)) {
      fix.checked = together->checked;
      fix.replay = fmt::format("{}, together with other changes: {}.", replayed,
                               describe_outcome(together->checked, together->limit_after, dialect));
    } else if (alone || together) {
      withdraw(member.finding, replayed, alone ? *alone : *together);
    } else {
      fix.replay = fix.text.empty() || member.finding.severity == profile::Severity::error ? ""
                   : context_.profile().run.replays ? "This fix could not be replayed, so its gain is an estimate."
                                                    : "Not replayed (--no-fix), so its gain is an estimate.";
    }
  }

  void withdraw(Finding& finding, const std::string& replayed, const Trial& trial) const {
    if (finding.severity == profile::Severity::error) {
      finding.fix.replay.clear();
      return;
    }
    finding.severity = profile::Severity::note;
    finding.cost_share = std::min(finding.cost_share, share_saved(trial.checked, context_));
    finding.fix = {.replay = fmt::format("{}: {}, so no change is advised.", replayed, describe_change(trial.checked))};
  }

  const Context& context_;
  std::vector<Member> members_;
};

// An estimate takes for granted that all of a kernel's cost can go. Beside a checked fix it claims half of that.
void discount_estimates(std::vector<Finding>& findings, const Context& context) {
  const auto is_kernel_warning = [](const Finding& finding) {
    return finding.severity == profile::Severity::warning && !finding.symbol.empty();
  };
  if (std::ranges::none_of(findings, [&](const Finding& some) { return is_kernel_warning(some) && some.fix.checked; }))
    return;
  for (Finding& finding : findings) {
    if (is_kernel_warning(finding) && !finding.fix.checked && trials_of(finding, context).worded() == nullptr)
      finding.cost_share /= 2;
  }
}

}  // namespace

double gain(const profile::Checked& checked) { return checked.before > 0 ? 1 - checked.after / checked.before : 0; }

double share_saved(const profile::Checked& checked, const Context& context) {
  const double total = std::max(context.total(checked.metric), checked.before);
  return total > 0 ? std::max(0.0, checked.before - checked.after) / total : 0;
}

const Trial* FindingTrials::worded() const { return alone ? alone : together; }

FindingTrials trials_of(const Finding& finding, const Context& context) {
  FindingTrials trials;
  for (const Trial* trial : context.trials(finding.symbol)) {
    const std::size_t own = changes_for(*trial, finding);
    const Trial*& best = own == trial->changes.size() ? trials.alone : trials.together;
    if (own > 0 && !best) best = trial;
  }
  return trials;
}

std::vector<profile::CombinedFix> apply_trials(std::vector<Finding>& findings, const Context& context) {
  std::map<std::string, Group> groups;
  for (std::size_t i = 0; i < findings.size(); ++i)
    groups.try_emplace(findings[i].symbol, context).first->second.add(i, findings[i]);
  std::vector<profile::CombinedFix> combined_fixes;
  for (auto& [symbol, group] : groups) group.apply(combined_fixes);
  discount_estimates(findings, context);
  return combined_fixes;
}

void note_overlaps(std::vector<Finding>& findings, const std::vector<profile::CombinedFix>& combined_fixes,
                   const Context& context) {
  const auto are_combined = [&](std::size_t a, std::size_t b) {
    return std::ranges::any_of(combined_fixes, [&](const profile::CombinedFix& combined) {
      return std::ranges::count(combined.findings, a) != 0 && std::ranges::count(combined.findings, b) != 0;
    });
  };
  std::map<std::string_view, std::size_t> first_of_kernel;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    Finding& finding = findings[index];
    if (finding.symbol.empty() || finding.severity != profile::Severity::warning || finding.fix.replay.empty())
      continue;
    const std::size_t first = first_of_kernel.try_emplace(finding.symbol, index).first->second;
    if (first == index || are_combined(first, index)) continue;
    const Trial* own = trials_of(finding, context).alone;
    const Trial* other = trials_of(findings[first], context).alone;
    const auto spreads = [](const Trial* trial) {
      return profile::change_as<profile::SpreadLoop>(&trial->changes.front());
    };
    finding.fix.replay += own != nullptr && other != nullptr && (own == other || (spreads(own) && spreads(other)))
                              ? fmt::format(" It is the same change as in {}.", first + 1)
                              : fmt::format(" Its share overlaps that of {}, so the two do not add up.", first + 1);
  }
}

bool need_each_other(const profile::CombinedFix& combined, const std::vector<Finding>& findings) {
  double single_gains = 0;
  for (const std::size_t index : combined.findings) {
    const std::optional<profile::Checked>& alone = findings[index].fix.checked;
    // A fix with no trial of its own carries the figures of the combination.
    if (alone && alone->after != combined.checked.after) single_gains += gain(*alone);
  }
  return gain(combined.checked) > single_gains + kSmallestGain;
}

}  // namespace stridescope::advice
