#pragma once

#include <string>

#include "engine/native/program.hpp"

namespace stridescope::engine::native {

// The text has this in place of the name of its one function, which is an Entry.
inline constexpr std::string_view kEntryPlaceholder = "ENTRY";

struct Generated {
  Program program;
  std::string text;  // For stridescope-compiler.
};

// For launches with this one's specialisation. Its prologue has run.
Generated generate(const LaunchState& run);

}  // namespace stridescope::engine::native
