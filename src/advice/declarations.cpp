#include "advice/declarations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>

#include "advice/gpu_terms.hpp"
#include "support/text.hpp"

namespace stridescope::advice {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr int kLongestSignature = 4;  // In lines.

bool in_name(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

std::size_t find_word(std::string_view line, std::string_view word, std::size_t from = 0) {
  line = line.substr(0, line.find("//"));
  for (std::size_t at = line.find(word, from); at != kNowhere; at = line.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || !in_name(line[at - 1])) && (end == line.size() || !in_name(line[end]))) return at;
  }
  return kNowhere;
}

// The texts between the brackets that follow a position.
std::vector<std::string_view> subscripts_at(std::string_view line, std::size_t at) {
  std::vector<std::string_view> subscripts;
  while ((at = line.find_first_not_of(' ', at)) != kNowhere && line[at] == '[') {
    const std::size_t start = ++at;
    for (int depth = 1; depth > 0; ++at) {
      if (at == line.size()) return subscripts;
      depth += static_cast<int>(line[at] == '[') - static_cast<int>(line[at] == ']');
    }
    subscripts.push_back(line.substr(start, at - 1 - start));
  }
  return subscripts;
}

// The last line up to a use that has the array's name after one of the keywords.
std::optional<SourceLine> declaration_of(const Context& context, const profile::Line& use,
                                         std::initializer_list<std::string_view> keywords) {
  for (SourceLine where = use.where; where.line > 0; --where.line) {
    const std::string_view line = context.source_line(where);
    const auto declares = [&](std::string_view keyword) {
      return find_word(line, use.array, find_word(line, keyword)) != kNowhere;
    };
    if (std::ranges::any_of(keywords, declares)) return where;
  }
  return std::nullopt;
}

// A literal, or a name that the file defines once as one.
std::optional<double> value_of(const Context& context, const std::string& file, std::string_view text) {
  const auto literal = [](std::string_view digits) -> std::optional<double> {
    unsigned value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const std::string_view rest = trim(digits.substr(end - digits.data()));
    const bool is_whole = rest.empty() || std::string_view(";,)uU").find(rest[0]) != kNowhere || rest.starts_with("//");
    return error == std::errc() && is_whole ? std::optional<double>(value) : std::nullopt;
  };
  if (text = trim(text); text.empty() || literal(text)) return literal(text);
  std::vector<double> values;
  for (const std::string_view line : context.source_lines(file)) {
    const std::size_t at = find_word(line, text);
    if (at == kNowhere || (find_word(line, "define") > at && line.find("const") > at)) continue;
    const std::size_t start = line.find_first_not_of(" \t=(", at + text.size());
    if (const auto value = start != kNowhere ? literal(line.substr(start)) : std::nullopt) values.push_back(*value);
  }
  return values.size() == 1 ? std::optional(values.front()) : std::nullopt;
}

// Up to the end of the scope that holds the declaration.
bool always_has_subscripts(const Context& context, SourceLine where, const std::string& array, std::size_t count) {
  const auto lines = context.source_lines(where.file);
  for (std::ptrdiff_t depth = 0; depth >= 0 && where.line <= std::ssize(lines); ++where.line) {
    const std::string_view line = context.source_line(where);
    for (std::size_t at = find_word(line, array); at != kNowhere; at = find_word(line, array, at + 1)) {
      const bool takes_address = trim(line.substr(0, at)).ends_with('&') && !trim(line.substr(0, at)).ends_with("&&");
      if (takes_address || subscripts_at(line, at + array.size()).size() != count) return false;
    }
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
  }
  return true;
}

// Whether the last declaration of an array before a line is that of a plain one, within a function.
bool is_local_array(const Context& context, SourceLine where, std::string_view name) {
  for (; where.line > 0; --where.line) {
    const std::string_view line = context.source_line(where);
    const std::size_t at = find_word(line, name);
    if (at == kNowhere) continue;
    const std::string_view before = trim(line.substr(0, at));
    if (before.ends_with('*') && !line.starts_with(' ')) return false;
    const bool follows_type =
        !before.empty() && (in_name(before.back()) || before.back() == ',') && before.find('(') == kNowhere;
    if (!follows_type || before.ends_with("return") || before.ends_with("else")) continue;
    return !subscripts_at(line, at + name.size()).empty() && before.find("__") == kNowhere &&
           find_word(before, "local") == kNowhere;
  }
  return false;
}

}  // namespace

std::string local_array_on(const Context& context, const SourceLine& where) {
  const std::string_view line = context.source_line(where);
  std::set<std::string_view> names;
  for (std::size_t end = line.find('['); end != kNowhere; end = line.find('[', end + 1)) {
    std::size_t start = end;
    while (start > 0 && in_name(line[start - 1])) --start;
    const std::string_view name = line.substr(start, end - start);
    if (!name.empty() && is_local_array(context, where, name)) names.insert(name);
  }
  return names.size() == 1 ? std::string(*names.begin()) : kUnnamedLocalArray;
}

std::string patch_row_padding(const Context& context, const profile::Line& use, const profile::PadRows& padding) {
  const std::optional<SourceLine> where = declaration_of(context, use, {"__shared__", "__local", "local"});
  if (!where) return "";
  const std::string_view line = context.source_line(*where);
  const std::vector<std::string_view> sizes = subscripts_at(line, find_word(line, use.array) + use.array.size());
  if (sizes.size() < 2 || !always_has_subscripts(context, *where, use.array, sizes.size())) return "";

  // The declared rows must be the ones that the replay padded.
  const double rows = padding.array_bytes / padding.row_bytes;
  double declared_rows = 1;
  for (std::size_t i = 0; i + 1 < sizes.size(); ++i)
    declared_rows *= value_of(context, where->file, sizes[i]).value_or(0);
  std::optional<double> columns = value_of(context, where->file, sizes.back());
  const bool is_square = sizes.size() == 2 && trim(sizes[0]) == trim(sizes[1]);
  if (!columns && is_square && use.example && padding.row_bytes / rows == use.example->width)
    columns = declared_rows = rows;
  if (!columns || declared_rows != rows) return "";
  const double elements = padding.padding_bytes / (padding.row_bytes / *columns);
  if (elements != std::floor(elements)) return "";

  std::string text(line);
  text.insert(sizes.back().data() + sizes.back().size() - line.data(), fmt::format(" + {}", elements));
  return context.patch({{*where, text}});
}

std::string patch_into_global(const Context& context, const profile::Kernel& kernel, const profile::Line& use) {
  const std::optional<SourceLine> where = declaration_of(context, use, {"__constant__"});
  if (!where || kernel.dialect != profile::Dialect::cuda) return "";
  const std::string_view line = context.source_line(*where);
  if (line.substr(0, line.find('=')).find(',') != kNowhere) return "";
  const bool is_device_too = find_word(line, "__device__") != kNowhere;
  return context.patch({{*where, is_device_too ? replace_all(line, "__constant__ ", "")
                                               : replace_all(line, "__constant__", "__device__")}});
}

std::string patch_register_cap(const Context& context, const profile::Kernel& kernel, double registers) {
  const std::string_view qualified = std::string_view(kernel.name).substr(0, kernel.name.find('<'));
  const std::string_view name = qualified.substr(qualified.rfind(':') + 1);
  // The cap would also bind a template's other instances.
  const auto is_instance = [&](const profile::Kernel& other) {
    return other.name.starts_with(std::string(qualified) + '<');
  };
  if (std::ranges::count_if(context.profile().kernels, is_instance) > 1) return "";
  for (SourceLine where = kernel.where; where.line > std::max(0, kernel.where.line - kLongestSignature); --where.line) {
    const std::string_view line = context.source_line(where);
    const std::size_t at = find_word(line, name, find_word(line, "__global__"));
    if (at == kNowhere) continue;
    if (line.find("__launch_bounds__") != kNowhere || line.find("__maxnreg__") != kNowhere) return "";
    return context.patch({{where, std::string(line).insert(at, fmt::format("__maxnreg__({}) ", registers))}});
  }
  return "";
}

}  // namespace stridescope::advice
