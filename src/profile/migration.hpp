#pragma once

#include <nlohmann/json_fwd.hpp>

#include "profile/profile.hpp"

namespace stridescope::profile {

// Reads a profile that has no "layout" number. Its facts, faults, changes and pictures are maps by name.
Profile read_first_layout(nlohmann::json json);

}  // namespace stridescope::profile
