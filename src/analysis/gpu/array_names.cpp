#include "analysis/gpu/array_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>

#include "support/text.hpp"

namespace stridescope::analysis {
namespace {

using engine::Origin;
using engine::Space;

constexpr std::uint32_t kPointerBytes = sizeof(std::uint64_t);
// It has no number: a loop that allocates afresh for each launch would make the profile grow without bound.
constexpr const char* kUnnamed = "unnamed allocation";

// A pointer to the end of an array belongs to it too.
bool points_into(std::uint64_t pointer, const engine::Allocation& allocation) { return allocation.holds(pointer, 0); }

}  // namespace

ArrayNames::ArrayNames(const engine::Launch& launch, std::span<const ArgumentName> arguments, HostName host_name)
    : launch_(&launch), arguments_(arguments), host_name_(std::move(host_name)) {}

std::string ArrayNames::name(std::uint32_t site, Space space, const engine::Allocation* allocation,
                             std::uint64_t address) const {
  const Origin origin = launch_->kernel->sites[site].origin;
  // An asynchronous copy has two addresses, and its origin is that of one of them.
  if (launch_->kernel->sites[site].is(engine::SiteKind::async_copy, engine::SiteKind::bulk_copy)) {
    if (space == Space::shared) return on_chip_name(space, address);
    const bool names_other_side =
        origin.kind == Origin::Kind::variable && launch_->kernel->variables[origin.index].space == Space::shared;
    if (names_other_side && allocation != nullptr) return name(*allocation);
  }
  if (origin.kind == Origin::Kind::variable) return launch_->kernel->variables[origin.index].name;
  if (origin.kind == Origin::Kind::parameter) return argument_at(origin.index, allocation);
  if (allocation != nullptr) {
    const engine::SiteKind kind = launch_->kernel->sites[site].kind;
    std::string known = name(*allocation);
    if (known == kUnnamed && kind == engine::SiteKind::texture) return "texture";
    return known == kUnnamed && kind == engine::SiteKind::surface ? "surface" : known;
  }
  return on_chip_name(space, address);
}

std::string ArrayNames::name(const engine::Fault& fault) const {
  if (fault.variable != nullptr) return fault.variable->name;
  if (fault.region != nullptr && !fault.region->name.empty()) return fault.region->name;
  // A copy's site names its end in global memory.
  if (fault.space == Space::shared && launch_->kernel->sites[fault.site].space == Space::global)
    return on_chip_name(fault.space, fault.address);
  return name(fault.site, fault.space, fault.allocation, fault.address);
}

std::string ArrayNames::name(const engine::Allocation& allocation) const {
  if (!allocation.name.empty()) return allocation.name;
  for (std::uint32_t offset = 0; offset < launch_->arguments.size(); offset += kPointerBytes) {
    if (points_into(argument_word(offset), allocation)) return argument_at(offset, &allocation);
  }
  if (std::string name = host_name_ ? host_name_(allocation) : ""; !name.empty()) return name;
  return kUnnamed;
}

// By custom a struct's name has a capital, where the names of numbers (float, real_t, size_t) and T have none or one.
bool ArrayNames::holds_structs(std::uint32_t site) const {
  const Origin origin = launch_->kernel->sites[site].origin;
  const auto argument = std::ranges::find(arguments_, origin.index, &ArgumentName::offset);
  if (origin.kind != Origin::Kind::parameter || argument == arguments_.end()) return false;
  return std::ranges::any_of(split(argument->type, ' '), [](std::string_view word) {
    return word == "struct" || (word.size() > 2 && std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
                                std::islower(static_cast<unsigned char>(word[1])) != 0);
  });
}

std::string ArrayNames::argument_at(std::uint32_t offset, const engine::Allocation* allocation) const {
  const auto& parameters = launch_->kernel->parameters;
  const auto parameter = std::ranges::find_if(parameters, [&](const auto& p) { return offset - p.offset < p.size; });
  if (parameter == parameters.end()) return fmt::format("argument byte {}", offset);

  // A struct is listed before its first member, which has the same offset.
  const auto here = std::ranges::equal_range(arguments_, offset, {}, &ArgumentName::offset);
  const bool is_whole = parameter->size <= kPointerBytes;
  constexpr std::string_view kInTensorMap = ".opaque[0]";
  if (!here.empty() && here.back().name.ends_with(kInTensorMap))
    return here.back().name.substr(0, here.back().name.size() - kInTensorMap.size());
  // A library's struct comes with no type and no members, and stands for the array that it begins with.
  if (!here.empty() && (is_whole || offset != parameter->offset || here.size() > 1 || here.back().type.empty()))
    return here.back().name;

  if (allocation != nullptr) {
    if (!allocation->name.empty()) return allocation->name;
    if (std::string name = host_name_ ? host_name_(*allocation) : ""; !name.empty()) return name;
  }
  const auto whole = std::ranges::equal_range(arguments_, parameter->offset, {}, &ArgumentName::offset);
  std::string name = whole.empty() ? fmt::format("argument {}", parameter - parameters.begin() + 1) : whole[0].name;
  return is_whole ? name : fmt::format("{} (pointer at byte {})", name, offset - parameter->offset);
}

std::string ArrayNames::on_chip_name(Space space, std::uint64_t address) const {
  if (space != Space::shared && space != Space::local) return "wild pointer";
  const auto holds = [&](const engine::Variable& v) { return v.space == space && address - v.address < v.size; };
  for (const auto* variables : {&launch_->shared_arguments, &launch_->kernel->variables}) {
    if (const auto found = std::ranges::find_if(*variables, holds); found != variables->end()) return found->name;
  }
  if (space == Space::local) return "stack frame";
  for (const engine::Variable& variable : launch_->kernel->variables) {
    if (variable.space == space && variable.size == 0 && address >= variable.address) return variable.name;
  }
  return "shared memory";
}

std::uint64_t ArrayNames::argument_word(std::uint32_t offset) const {
  std::uint64_t word = 0;
  if (offset + sizeof word <= launch_->arguments.size()) std::memcpy(&word, &launch_->arguments[offset], sizeof word);
  return word;
}

}  // namespace stridescope::analysis
