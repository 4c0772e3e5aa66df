#include "toolchain/nvidia/life_ranges.hpp"

#include <cctype>

#include "support/text.hpp"

namespace stridescope::toolchain {

std::vector<LiveRegisters> life_ranges(const AssembleRequest& request) {
  constexpr std::string_view kTable = "// |";
  const std::string listing = life_range_listing(request), section = ".text." + request.entry + ',';
  std::vector<LiveRegisters> rows;
  bool is_inside = false;
  for (std::string_view line : split_lines(listing)) {
    line = trim(line);
    if (line.starts_with(".section\t") || line.starts_with(".section ")) is_inside = line.find(section) != line.npos;
    if (!is_inside || !line.starts_with("/*")) continue;
    LiveRegisters& row = rows.emplace_back();
    if (line.find(kTable) == line.npos) continue;
    // The first cell has the count, and then a column for each general register.
    line.remove_prefix(line.find(kTable) + kTable.size());
    for (const char mark : line.substr(0, line.find('|'))) {
      const bool is_digit = std::isdigit(static_cast<unsigned char>(mark)) != 0;
      if (is_digit) row.count = 10 * row.count + (mark - '0');
      row.states.push_back(is_digit ? RegisterState::dead : static_cast<RegisterState>(mark));
    }
  }
  return rows;
}

}  // namespace stridescope::toolchain
