#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace stridescope::source {

// The diff that, applied in `folder`, replaces whole lines of a file, given by their numbers. It keeps the file's line
// endings and byte-order mark. Empty where no diff can be given: git does not end a line at a lone CR, and a profile
// holds only UTF-8.
std::string unified_diff(const std::filesystem::path& folder, const std::string& name, std::string_view source,
                         const std::map<int, std::string>& new_lines);

}  // namespace stridescope::source
