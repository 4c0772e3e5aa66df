#include "source/rewrite.hpp"

#include <algorithm>

#include "source/diff.hpp"
#include "support/text.hpp"

namespace stridescope::source {

const Variable* find_array(const Parsed& unit, const std::string& name, const SourceLine& use) {
  const std::optional<std::uint32_t> file = unit.file_number(use.file);
  const Function* function = unit.function_at(use);
  std::vector<const Variable*> named, on_line, in_function;
  for (const Variable& variable : unit.facts.variables) {
    if (variable.name != name || variable.shape.extents.empty()) continue;
    named.push_back(&variable);
    if (variable.place.file != file) continue;
    if (variable.place.line == use.line || variable.use_lines.contains(use.line)) on_line.push_back(&variable);
    if (function != nullptr && function->lines.holds(variable.place.line)) in_function.push_back(&variable);
  }
  for (const auto* candidates : {&on_line, &in_function, &named}) {
    if (!candidates->empty()) return candidates->size() == 1 ? candidates->front() : nullptr;
  }
  return nullptr;
}

Replacements pad_rows(const Variable& array, const PadRows& edit) {
  const Shape& shape = array.shape;
  // An initialiser without inner braces would fill the padding.
  if (shape.extents.size() < 2 || array.row_use == RowUse::flat || array.has_initialiser || !array.is_definition ||
      !shape.last_close.written) {
    return {};
  }
  const std::uint64_t element = shape.element_bytes != 0 ? shape.element_bytes : edit.element_bytes;
  const bool is_other_row =
      shape.extents.back() != 0 && edit.row_bytes != 0 && shape.extents.back() * element != edit.row_bytes;
  if (element == 0 || is_other_row || edit.padding_bytes % element != 0) return {};
  const std::string more = fmt::format(" + {}]", edit.padding_bytes / element);
  if (shape.last_is_primary) return {{shape.last_close, "]", more}};
  return {{shape.last_open, "[", "[("}, {shape.last_close, "]", ")" + more}};
}

std::string row_proof(const Variable& array) {
  return fmt::format("Every use of {} names one element by all its subscripts, {}.", array.name,
                     array.row_use == RowUse::within_rows ? "and their bounds keep it within its row"
                                                          : "which the language requires to stay within the row");
}

std::optional<std::string> replaced(std::string text, Replacements replacements) {
  std::ranges::sort(replacements, std::ranges::greater(), [](const Replacement& one) { return one.at.offset; });
  for (const auto& [at, old_text, new_text] : replacements) {
    if (at.offset > text.size() || text.compare(at.offset, old_text.size(), old_text) != 0) return std::nullopt;
    text.replace(at.offset, old_text.size(), new_text);
  }
  return text;
}

std::string diff_of(const Facts& facts, const Replacements& replacements,
                    const std::function<std::string(const std::string& file)>& parsed_text) {
  std::map<std::uint32_t, std::map<int, Replacements>> files;
  for (const Replacement& replacement : replacements)
    files[replacement.at.file][replacement.at.line].push_back(replacement);
  std::string diff;
  for (auto& [number, by_line] : files) {
    const std::string& file = facts.files[number];
    const std::string on_disk = try_read_file(file).value_or(""), parsed = parsed_text(file);
    const std::vector<std::string_view> lines = split_lines(on_disk);
    std::map<int, std::string> new_lines;
    for (auto& [line, on_line] : by_line) {
      const std::size_t start = on_line.front().at.offset - (on_line.front().at.column - 1);
      if (line > std::ssize(lines) || start > parsed.size() ||
          !std::string_view(parsed).substr(start).starts_with(lines[line - 1]))
        return "";
      for (Replacement& replacement : on_line) replacement.at.offset = replacement.at.column - 1;
      const std::optional<std::string> text = replaced(std::string(lines[line - 1]), on_line);
      if (!text) return "";
      new_lines[line] = *text;
    }
    const std::string part = unified_diff(std::filesystem::current_path(), file, on_disk, new_lines);
    if (part.empty()) return "";
    diff += part;
  }
  return diff;
}

}  // namespace stridescope::source
