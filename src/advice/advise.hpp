#pragma once

#include <span>

#include "advice/rules.hpp"
#include "profile/profile.hpp"

namespace stridescope::advice {

// Works out the profile's findings, combined fixes and verdict: errors first, then by the time that a fix saves.
void advise(profile::Profile& profile, std::span<const RuleDefinition> rules = all_rules(), HostPatcher patcher = {});

// The report's last words, which follow from the profile's findings.
std::string verdict(const profile::Profile& profile);

}  // namespace stridescope::advice
