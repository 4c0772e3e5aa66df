// Phrases that the rules, the ranking and the reports share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::advice {

// "1.9 ms", "3 MiB", "193 M"
std::string format_metric(profile::Metric metric, double value);
// "1.9 ms -> 0.15 ms (12.6x faster)", "193 M -> 5 M L1 misses (97% fewer)"
std::string describe_change(const profile::Checked& checked);
// As in "limited by ...", in the words of the kernel's language.
std::string describe_limit(profile::Limit limit, profile::Dialect dialect);
// The change, with ", then limited by ...".
std::string describe_outcome(const profile::Checked& checked, std::optional<profile::Limit> limit_after,
                             profile::Dialect dialect);
// "a, b and c"
std::string listed(const std::vector<std::string>& items);
// With its first letter in upper case.
std::string capitalised(std::string text);

}  // namespace stridescope::advice
