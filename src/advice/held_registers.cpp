#include "advice/held_registers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr std::size_t kMostNamed = 3;

std::string line_of(const SourceLine& where, const SourceLine& near) {
  return where.file == near.file
             ? fmt::format("line {}", where.line)
             : fmt::format("{}:{}", std::filesystem::path(where.file).filename().string(), where.line);
}

}  // namespace

std::string held_value(const profile::HeldValue& value, const SourceLine& near) {
  if (value.made.line == 0 && !value.name.empty())
    return fmt::format("{} ({})", value.name, counted(value.registers, "register"));
  const std::string life = value.made == value.last_use
                               ? "on " + line_of(value.made, near)
                               : fmt::format("from {} to {}", line_of(value.made, near), line_of(value.last_use, near));
  return fmt::format("{} ({}, {})", value.name.empty() ? "intermediate values" : value.name,
                     counted(value.registers, "register"), life);
}

std::string held_at_peak(const std::optional<profile::RegisterUse>& use) {
  if (!use || use->peak_line.line == 0 || use->held.empty()) return "";
  std::vector<std::string> values;
  for (const profile::HeldValue& value : use->held) {
    if (values.size() < kMostNamed) values.push_back(held_value(value, use->peak_line));
  }
  return fmt::format(" The most registers, {}{}, are live at {}. They hold {}.", use->is_estimate ? "about " : "",
                     use->peak, line_of(use->peak_line, {}), fmt::join(values, "; "));
}

std::string shorten_a_life(const std::optional<profile::RegisterUse>& use) {
  if (!use) return "";
  const auto value = std::ranges::find_if(use->held, [](const profile::HeldValue& one) {
    return !one.name.empty() && one.made != one.last_use && one.registers > 1;
  });
  if (value == use->held.end()) return "";
  return fmt::format(
      " Shorten the life of {}: make it nearer to its use at {}, or use each part as soon as it is made.", value->name,
      line_of(value->last_use, use->peak_line));
}

}  // namespace stridescope::advice
