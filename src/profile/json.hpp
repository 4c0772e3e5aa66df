#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace stridescope::profile {

// The format is that of the documented fields, and the layout that of the records from which `report` advises again.
inline constexpr int kFormat = 1, kLayout = 2;

std::string to_json(const Profile& profile);

// These throw an Error that says why a truncated, foreign, damaged or newer profile was refused.
Profile from_json(std::string_view text);
Profile read_profile(const std::filesystem::path& path);

}  // namespace stridescope::profile
