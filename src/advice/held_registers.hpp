// Words for where registers go, which the rules and `stridescope occupancy` share.
#pragma once

#include <optional>
#include <string>

#include "profile/register_use.hpp"

namespace stridescope::advice {

// "a (12 registers, from line 4 to line 8)". Lines in another file than `near` are given with their file.
std::string held_value(const profile::HeldValue& value, const SourceLine& near);

// A sentence on the peak and its largest values, after a space. Empty if there is no line information.
std::string held_at_peak(const std::optional<profile::RegisterUse>& use);

// A sentence on what to change, after a space, or nothing.
std::string shorten_a_life(const std::optional<profile::RegisterUse>& use);

}  // namespace stridescope::advice
