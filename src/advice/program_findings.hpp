// Findings about a whole GPU program, whose fixes were replayed on its timeline.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>

#include "advice/rules.hpp"

namespace stridescope::advice {

// Their shares and gains are of the whole timeline, and no kernel's trials bear on them.
constexpr bool is_about_the_program(Rule rule) {
  return rule >= Rule::host_memory_access && rule <= Rule::managed_migration;
}

// Gives the finding its message and fix, or returns false to drop it. It is a warning unless this says otherwise.
using WordSaving = std::function<bool(const profile::Saving&, profile::Finding&)>;

// For each line, the finding of the remedy that saves most. Small savings become notes, or are dropped.
Findings from_savings(const Context& context, Rule rule, std::initializer_list<profile::Remedy> remedies,
                      const WordSaving& word);

bool is_opencl(const std::string& call);
// The array's name, or else the words given.
std::string array_or(const profile::Saving& saving, const char* otherwise);
// "to the device" or "to the host".
const char* direction_of(const profile::Saving& saving);

}  // namespace stridescope::advice
