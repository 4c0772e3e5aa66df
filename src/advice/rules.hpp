// A rule is one file, rules/SIDE/NAME.cpp, which defines NAME_rule. The build finds it.
//
// For each cause it returns a Finding with the rule's name, the kernel's symbol, the line, the array, a message of two
// sentences, and fix.text, fix.patch and pictures where it has them. cost_share is its estimate of the share of the
// run's time that the fix would save. fix.replay may hold a few words on the change that was replayed, such as "with x
// and y swapped".
//
// The frame does the rest: it matches trials to the findings, puts their gain in place of the estimate, fills
// fix.checked, withdraws fixes that do not gain, turns warnings that cost next to nothing into notes, and ranks.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "advice/context.hpp"

namespace stridescope::advice {

using profile::Rule;
using Findings = std::vector<profile::Finding>;

struct RuleDefinition {
  Rule rule;
  std::string_view summary;  // One sentence, for SARIF and the page.
  Findings (*find)(const Context&);
};

// In the order of profile::Rule.
std::span<const RuleDefinition> all_rules();

}  // namespace stridescope::advice
