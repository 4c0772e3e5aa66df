#include "source/complements.hpp"

#include <algorithm>
#include <charconv>

#include "support/text.hpp"

namespace stridescope::source {
namespace {

constexpr std::string_view kDiagnostic = ": warning: bitwise negation of a boolean expression";

// Takes ":12" off the end of a diagnostic's place.
int take_number(std::string_view& place) {
  const std::size_t colon = place.rfind(':');
  int number = 0;
  if (colon == std::string_view::npos) return 0;
  std::from_chars(place.data() + colon + 1, place.data() + place.size(), number);
  place = place.substr(0, colon);
  return number;
}

}  // namespace

std::vector<profile::Fault> bool_complements_in(std::string_view diagnostics) {
  std::vector<profile::Fault> faults;
  for (const std::string_view line : split_lines(diagnostics)) {
    const std::size_t end = line.find(kDiagnostic);
    if (end == std::string_view::npos) continue;
    std::string_view place = line.substr(0, end);
    const int column = take_number(place), number = take_number(place);
    const SourceLine where{std::string(place), number};
    auto fault = std::ranges::find(faults, where, &profile::Fault::where);
    if (fault == faults.end()) fault = faults.insert(fault, {.details = profile::BoolComplement{}, .where = where});
    if (line.find("always evaluates", end) == std::string_view::npos) continue;
    std::vector<double>& columns = std::get<profile::BoolComplement>(fault->details).always_true_columns;
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return faults;
}

}  // namespace stridescope::source
