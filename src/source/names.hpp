// The names that compiled code has lost.
#pragma once

#include <span>

#include "profile/register_use.hpp"
#include "source/reader.hpp"

namespace stridescope::source {

// Sorted by parameter and offset, a struct before its first member. `sizes` are those of the compiled parameters.
std::vector<ParameterName> parameter_names(const Parsed& unit, const SourceLine& where, std::string_view kernel,
                                           std::span<const std::uint32_t> sizes);

// Empty if the line allocates none, or several.
std::string allocated_variable(const Parsed& unit, const SourceLine& call);

// The thread's own array that a line uses. Empty if it uses none, or several.
std::string local_array_on(const Parsed& unit, const SourceLine& where);

// Names each value after the variables that its line assigns.
void name_held_values(Reader& reader, profile::RegisterUse& use);

}  // namespace stridescope::source
