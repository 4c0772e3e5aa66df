#include "profile/schema.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace stridescope::profile {

std::vector<std::string> listed_names(std::string_view list, char joiner) {
  std::vector<std::string> all;
  for (const std::string_view word : split(list, ',')) {
    if (!trim(word).empty()) std::ranges::replace(all.emplace_back(trim(word)), '_', joiner);
  }
  return all;
}

}  // namespace stridescope::profile
