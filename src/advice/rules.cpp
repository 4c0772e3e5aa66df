#include "advice/rules.hpp"

#include <algorithm>

namespace stridescope::advice {

#define STRIDESCOPE_RULE(name) extern const RuleDefinition name##_rule;
#include "rule_files.inc"
#undef STRIDESCOPE_RULE

std::span<const RuleDefinition> all_rules() {
  static const std::vector<RuleDefinition> rules = [] {
    std::vector<RuleDefinition> all;
#define STRIDESCOPE_RULE(name) all.push_back(name##_rule);
#include "rule_files.inc"
#undef STRIDESCOPE_RULE
    std::ranges::sort(all, {}, &RuleDefinition::rule);
    return all;
  }();
  return rules;
}

}  // namespace stridescope::advice
