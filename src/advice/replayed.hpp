// Holds the findings against what the replays measured.
#pragma once

#include <vector>

#include "advice/context.hpp"

namespace stridescope::advice {

// Below the first a gain is within the model's error. Below the second it is worth only a note.
inline constexpr double kSmallestGain = 0.02, kSmallestGainForAWarning = 0.05;

// The share of its metric that a trial saves in its own kernel, and in the whole run.
double gain(const profile::Checked& checked);
double share_saved(const profile::Checked& checked, const Context& context);

// The best trials that answer a finding: one that fixes nothing else, and one that needs other fixes too.
struct FindingTrials {
  const profile::Trial* alone = nullptr;
  const profile::Trial* together = nullptr;

  // The one whose change the fix describes.
  const profile::Trial* worded() const;
};
FindingTrials trials_of(const profile::Finding& finding, const Context& context);

// Gives each finding its checked figures and the share of the time that its fix saves, and withdraws a fix that does
// not gain. Returns the fixes that gain more together than any of them alone.
std::vector<profile::CombinedFix> apply_trials(std::vector<profile::Finding>& findings, const Context& context);

// Says so in the findings whose shares count the same time. Call it once they are ranked.
void note_overlaps(std::vector<profile::Finding>& findings, const std::vector<profile::CombinedFix>& combined_fixes,
                   const Context& context);

// Whether the fixes together gain more than their single gains add up to.
bool need_each_other(const profile::CombinedFix& combined, const std::vector<profile::Finding>& findings);

}  // namespace stridescope::advice
