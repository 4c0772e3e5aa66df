#include "source/diagnostics.hpp"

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

// Only a use that no path sets the variable for.
void add_unset_variable(std::string_view line, std::vector<profile::Fault>& faults) {
  constexpr std::string_view kBefore = ": warning: variable '", kAfter = "' is uninitialized when used here";
  const std::size_t start = line.find(kBefore), end = line.find(kAfter, start);
  if (end == std::string_view::npos) return;
  std::string_view place = line.substr(0, start);
  take_number(place);
  const int number = take_number(place);
  faults.push_back({.details = profile::UninitializedRead{},
                    .where = {std::string(place), number},
                    .array = std::string(line.substr(start + kBefore.size(), end - start - kBefore.size())),
                    .space = profile::Space::local});
}

}  // namespace

std::vector<profile::Fault> faults_in(std::string_view diagnostics) {
  std::vector<profile::Fault> faults;
  for (const std::string_view line : split_lines(diagnostics)) {
    add_unset_variable(line, faults);
    const std::size_t end = line.find(kDiagnostic);
    if (end == std::string_view::npos) continue;
    std::string_view place = line.substr(0, end);
    const int column = take_number(place), number = take_number(place);
    const SourceLine where{std::string(place), number};
    auto fault = std::ranges::find_if(faults, [&](const profile::Fault& known) {
      return known.where == where && known.rule() == profile::Rule::bool_complement;
    });
    if (fault == faults.end()) fault = faults.insert(fault, {.details = profile::BoolComplement{}, .where = where});
    if (line.find("always evaluates", end) == std::string_view::npos) continue;
    std::vector<double>& columns = std::get<profile::BoolComplement>(fault->details).always_true_columns;
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return faults;
}

}  // namespace stridescope::source
