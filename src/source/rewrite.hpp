// Turns an edit into changes of text, where the parser's facts allow it.
#pragma once

#include <filesystem>
#include <functional>

#include "source/edits.hpp"
#include "source/reader.hpp"

namespace stridescope::source {

// Within one line.
struct Replacement {
  Place at;
  std::string old_text, new_text;
};
using Replacements = std::vector<Replacement>;

// The array that an edit means, or null.
const Variable* find_array(const Parsed& unit, const std::string& name, const SourceLine& use);
// Empty unless the array's rows are the edit's, and no use of it can see how long they are.
Replacements pad_rows(const Variable& array, const PadRows& edit);
// What that shows, for a patch's proof.
std::string row_proof(const Variable& array);

// Nothing if some replacement does not fit the text.
std::optional<std::string> replaced(std::string text, Replacements replacements);

// For `git apply` in the current folder. `parsed_text` gives the text that a place's offset counts in. Empty if a file
// on disk no longer has the lines that were parsed.
std::string diff_of(const Facts& facts, const Replacements& replacements,
                    const std::function<std::string(const std::string& file)>& parsed_text);

}  // namespace stridescope::source
