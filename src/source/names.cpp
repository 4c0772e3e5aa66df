#include "source/names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stridescope::source {
namespace {

std::string only_one(const std::set<std::string>& names) { return names.size() == 1 ? *names.begin() : ""; }

bool has_sizes(const Function& function, std::span<const std::uint32_t> sizes) {
  return std::ranges::equal(function.parameters, sizes, {}, &Parameter::bytes);
}

// Instances with the same sizes may still differ within their structs, and then only the common members count.
void add_members(std::span<const Function* const> matches, std::uint32_t index, std::vector<ParameterName>& names) {
  const Parameter& first = matches.front()->parameters[index];
  for (const Member& member : first.members) {
    const auto has_it = [&](const Function* function) {
      return std::ranges::any_of(function->parameters[index].members, [&](const Member& other) {
        return other.offset == member.offset && other.path == member.path;
      });
    };
    if (std::ranges::all_of(matches, has_it) && !member.path.ends_with('.'))
      names.push_back({index, member.offset, first.name + member.path});
  }
}

}  // namespace

std::vector<ParameterName> parameter_names(const Parsed& unit, const SourceLine& where, std::string_view kernel,
                                           std::span<const std::uint32_t> sizes) {
  const Function* written = unit.kernel_at(where, kernel);
  if (written == nullptr) return {};
  std::vector<const Function*> matches;
  for (const Function& function : unit.facts.functions) {
    if (function.place == written->place && function.name == written->name && has_sizes(function, sizes))
      matches.push_back(&function);
  }
  const std::vector<Parameter>& parameters = (matches.empty() ? written : matches.front())->parameters;
  const bool has_pack = !parameters.empty() && parameters.back().is_pack;
  if (has_pack ? sizes.size() + 1 < parameters.size() : sizes.size() != parameters.size()) return {};

  std::vector<ParameterName> names;
  for (std::uint32_t i = 0; i < sizes.size(); ++i) {
    const std::size_t own = std::min<std::size_t>(i, parameters.size() - 1);
    const Parameter& parameter = parameters[own];
    if (parameter.name.empty()) continue;
    names.push_back(
        {i, 0, parameter.is_pack ? fmt::format("{}...[{}]", parameter.name, i - own) : parameter.name, parameter.type});
    if (!matches.empty()) add_members(matches, i, names);
  }
  std::ranges::stable_sort(names, {}, [](const ParameterName& name) { return std::pair(name.parameter, name.offset); });
  return names;
}

std::string allocated_variable(const Parsed& unit, const SourceLine& call) {
  const std::optional<std::uint32_t> file = unit.file_number(call.file);
  std::set<std::string> names;
  for (const Assignment& allocation : unit.facts.allocations) {
    if (allocation.file == file && allocation.lines.holds(call.line)) names.insert(allocation.variable);
  }
  return only_one(names);
}

std::string local_array_on(const Parsed& unit, const SourceLine& where) {
  const std::optional<std::uint32_t> file = unit.file_number(where.file);
  std::set<std::string> names;
  for (const Variable& array : unit.facts.variables) {
    if (array.storage == Storage::automatic && array.place.file == file && array.use_lines.contains(where.line))
      names.insert(array.name);
  }
  return only_one(names);
}

void name_held_values(Reader& reader, profile::RegisterUse& use) {
  constexpr std::size_t kMostNames = 3;
  for (profile::HeldValue& value : use.held) {
    // What one line makes and uses up is no variable's value.
    const Parsed* unit =
        value.name.empty() && value.made != value.last_use ? reader.parsed(value.made.file, true) : nullptr;
    if (unit == nullptr) continue;
    const std::optional<std::uint32_t> file = unit->file_number(value.made.file);
    std::set<std::string> names;
    for (const Assignment& assignment : unit->facts.assignments) {
      if (assignment.file == file && assignment.lines.holds(value.made.line) && names.size() < kMostNames)
        names.insert(assignment.variable);
    }
    const Function* function = unit->function_at(value.made);
    const bool is_heading = function != nullptr && function->is_kernel && function->place.line == value.made.line;
    value.name = names.empty() && is_heading ? "the arguments" : fmt::format("{}", fmt::join(names, ", "));
  }
}

}  // namespace stridescope::source
