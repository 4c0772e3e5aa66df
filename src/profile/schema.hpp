// Declares the stored names of a type beside the type. Both encodings follow from them, so renaming an enumerator or a
// listed member changes the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// An enum whose JSON names are its enumerators, with hyphens for underscores.
#define STRIDESCOPE_ENUM(Name, ...)                                   \
  enum class Name : std::uint8_t { __VA_ARGS__ };                     \
  inline const std::vector<std::string>& names(Name) {                \
    static const auto all = profile::listed_names(#__VA_ARGS__, '-'); \
    return all;                                                       \
  }

// The stored members of a struct, whose JSON names are their own.
#define STRIDESCOPE_FIELDS(...)                                 \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  void with_fields(auto&& take) { take(__VA_ARGS__); }          \
  void with_fields(auto&& take) const { take(__VA_ARGS__); }

// The same for an alternative of a variant, which JSON tells from the others by its "kind".
#define STRIDESCOPE_ALTERNATIVE(kind, ...)        \
  static constexpr std::string_view kKind = kind; \
  STRIDESCOPE_FIELDS(__VA_ARGS__)

namespace stridescope::profile {

// The identifiers of a list with commas, with `joiner` for each underscore.
std::vector<std::string> listed_names(std::string_view list, char joiner);

template <class Enum>
std::string_view name_of(Enum value)
  requires requires { names(value); }
{
  return names(value)[static_cast<std::size_t>(value)];
}

}  // namespace stridescope::profile
