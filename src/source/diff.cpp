#include "source/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::source {
namespace {

constexpr int kContextLines = 3;

// git's spelling of a name: in quotes if it holds special characters, and closed by a tab if it holds a space.
std::string header_name(const std::string& path) {
  std::string escaped;
  for (const unsigned char c : path) {
    escaped += c < 0x20 || c == '"' || c == '\\' ? fmt::format("\\{:03o}", c) : std::string(1, static_cast<char>(c));
  }
  if (escaped != path) return '"' + escaped + '"';
  return path.find(' ') != path.npos ? path + '\t' : path;
}

// The file's lines as git sees them: with any carriage return, and without the line feed.
struct File {
  explicit File(std::string_view source) : lines(split(source, '\n')), ends_in_line_feed(lines.back().empty()) {
    if (ends_in_line_feed) lines.pop_back();
  }

  int count() const { return static_cast<int>(lines.size()); }

  std::string marked(char mark, int number, std::string_view text) const {
    const std::string line = mark + replace_all(text, "\n", std::string("\n") + mark) + '\n';
    return number == count() && !ends_in_line_feed ? line + "\\ No newline at end of file\n" : line;
  }

  std::string in_own_style(int number, const std::string& text) const {
    const std::string_view old = lines[number - 1];
    const std::string_view mark = old.substr(0, number == 1 ? old.size() - without_byte_order_mark(old).size() : 0);
    const bool crlf = old.ends_with('\r') || lines[0].ends_with('\r');
    return fmt::format("{}{}{}", mark, crlf ? replace_all(text, "\n", "\r\n") : text, old.ends_with('\r') ? "\r" : "");
  }

  std::vector<std::string_view> lines;
  bool ends_in_line_feed;
};

std::string hunks(const File& file, const std::map<int, std::string>& new_lines, int context) {
  std::string diff;
  int growth = 0;
  for (auto edit = new_lines.begin(); edit != new_lines.end();) {
    const int first = std::max(1, edit->first - context), new_first = first + growth;
    int last = edit->first;
    for (; edit != new_lines.end() && edit->first <= last + 2 * context + 1; ++edit) last = edit->first;
    last = std::min(file.count(), last + context);

    std::string body;
    for (int number = first; number <= last; ++number) {
      const auto changed = new_lines.find(number);
      body += file.marked(changed == new_lines.end() ? ' ' : '-', number, file.lines[number - 1]);
      if (changed == new_lines.end()) continue;
      body += file.marked('+', number, file.in_own_style(number, changed->second));
      growth += static_cast<int>(std::ranges::count(changed->second, '\n'));
    }
    diff +=
        fmt::format("@@ -{},{} +{},{} @@\n{}", first, last - first + 1, new_first, last + growth - new_first + 1, body);
  }
  return diff;
}

bool is_plain_text(std::string_view text) {
  const std::string without_returns = replace_all(text, "\r", "");
  return printable(without_returns) == without_returns;
}

}  // namespace

std::string unified_diff(const std::filesystem::path& folder, const std::string& name, std::string_view source,
                         const std::map<int, std::string>& new_lines) {
  // git takes no path outside the current folder, so such a file is patched from its own.
  const std::filesystem::path relative = path_from(folder, name);
  const bool outside = relative.is_absolute() || *relative.begin() == "..";
  const std::string path = outside ? relative.filename() : relative.lexically_normal();
  const File file(source);
  if (file.lines.size() != split_lines(source).size()) return "";
  // Less context may leave out a comment in an old encoding.
  for (int context = kContextLines; context > 0; --context) {
    const std::string body = hunks(file, new_lines, context);
    if (!is_plain_text(body)) continue;
    return fmt::format("--- {}\n+++ {}\n{}", header_name("a/" + path), header_name("b/" + path), body);
  }
  return "";
}

}  // namespace stridescope::source
