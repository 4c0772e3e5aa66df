#pragma once

#include <map>
#include <string>

#include "profile/profile.hpp"

namespace stridescope::advice {

// From a kernel's name in the earlier run to its name in the later one.
using Renamings = std::map<std::string, std::string>;

// Pairs kernels that only one of the runs has, where they do the same work or are instances of one template.
Renamings renamed_kernels(const profile::Profile& before, const profile::Profile& after);

inline const std::string& later_name(const Renamings& renamed, const std::string& name) {
  const auto found = renamed.find(name);
  return found != renamed.end() ? found->second : name;
}

}  // namespace stridescope::advice
