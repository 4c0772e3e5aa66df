#include "frontends/cuda/python/embedded_source.hpp"

#include <algorithm>
#include <cctype>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "support/text.hpp"

namespace stridescope::cuda::python {
namespace {

// Fewer characters than this may agree by chance.
constexpr std::size_t kTellingLength = 16;
// A line that is as common as a closing brace says nothing about where a text lies.
constexpr std::size_t kMostPlaces = 32;

// A way to lay the text over a file: line i of the text is line i + shift of the file.
struct Overlay {
  const std::string* file = nullptr;
  int shift = 0;

  bool operator==(const Overlay&) const = default;
  bool operator<(const Overlay& other) const { return std::tie(*file, shift) < std::tie(*other.file, other.shift); }
};

// What is left of a line whether it is read as Python or as the string's value, which also drops the quotes' line.
std::string essence(std::string_view line) {
  for (const std::string_view quotes : {R"(""")", "'''"}) {
    const std::size_t first = line.find(quotes), last = line.rfind(quotes);
    if (first == std::string_view::npos) continue;
    const std::string_view before = trim(line.substr(0, first));
    const bool opens = first != last || before.empty() || std::string_view("=(,rfRFb").find(before.back()) != line.npos;
    line = opens ? line.substr(first + 3, last == first ? line.npos : last - first - 3) : before;
  }
  std::string kept;
  for (const char c : line) {
    const bool is_doubled = std::string_view("{}%").find(c) != std::string_view::npos && kept.ends_with(c);
    if (c != ' ' && c != '\t' && c != '\\' && !is_doubled) kept += c;
  }
  return kept;
}

// For each line of the text, the overlays under which it meets its like.
std::vector<std::vector<Overlay>> matches_of(const std::vector<std::string>& lines,
                                             const std::map<std::string, std::string>& files) {
  std::vector<std::vector<Overlay>> matches(lines.size());
  for (const auto& [file, contents] : files) {
    std::unordered_map<std::string, std::vector<int>> places;
    std::vector<std::pair<std::string, int>> quoted;  // Lines that may hold a short string among other code.
    int number = 0;
    for (const std::string_view line : split_lines(contents)) {
      std::string key = essence(line);
      if (key.find_first_of("'\"") != std::string::npos && key.find_first_of(";{") != std::string::npos)
        quoted.emplace_back(key, number);
      places[std::move(key)].push_back(number++);
    }
    for (int i = 0; i < std::ssize(lines); ++i) {
      const auto same = places.find(lines[i]);
      if (same != places.end() && same->second.size() <= kMostPlaces && !lines[i].empty()) {
        for (const int place : same->second) matches[i].push_back({&file, place - i});
      } else if (same == places.end() && lines[i].size() >= kTellingLength) {
        for (const auto& [key, place] : quoted) {
          if (key.find(lines[i]) != std::string::npos) matches[i].push_back({&file, place - i});
        }
      }
    }
  }
  return matches;
}

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The last word of each parameter in a list that begins after its bracket. Empty if a macro may change the list.
std::vector<std::string> names_in_list(std::string_view rest) {
  std::vector<std::string> names(1);
  int depth = 0;
  bool has_default = false;
  for (std::size_t at = 0; at < rest.size() && rest[at] != '#'; ++at) {
    const std::string_view pair = rest.substr(at, 2);
    if (pair == "//" || pair == "/*") {
      at = std::min(rest.find(pair == "//" ? "\n" : "*/", at + 2), rest.size()) + (pair == "/*" ? 1 : 0);
    } else if (depth == 0 && rest[at] == ')') {
      return trim(rest.substr(at + 1)).starts_with(';') ? std::vector<std::string>() : names;
    } else if (depth == 0 && (rest[at] == ',' || rest[at] == '=')) {
      has_default = rest[at] == '=';
      if (!has_default) names.emplace_back();
    } else if (depth == 0 && !has_default && is_in_word(rest[at])) {
      if (at == 0 || !is_in_word(rest[at - 1])) names.back().clear();
      names.back() += rest[at];
    } else {
      depth += static_cast<int>(std::ranges::count("(<[", rest[at]) - std::ranges::count(")>]", rest[at]));
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> parameter_names_in(std::string_view text, std::string_view kernel, std::size_t count) {
  for (std::size_t at = text.find(kernel); at != std::string_view::npos; at = text.find(kernel, at + 1)) {
    const std::string_view before = text.substr(0, at), after = trim(text.substr(at + kernel.size()));
    const std::size_t mark = before.rfind("__global__");
    if (mark == std::string_view::npos || before.find_first_of(";{", mark) != std::string_view::npos) continue;
    if (is_in_word(before.back()) || !after.starts_with('(')) continue;
    if (std::vector<std::string> names = names_in_list(after.substr(1)); names.size() == count) return names;
  }
  return {};
}

std::vector<SourceLine> find_embedded_lines(std::string_view text, const std::map<std::string, std::string>& files) {
  std::vector<std::string> lines;
  for (const std::string_view line : split_lines(text)) lines.push_back(essence(line));
  const std::vector<std::vector<Overlay>> matches = matches_of(lines, files);
  std::map<Overlay, std::size_t> agreeing;  // Characters.
  for (std::size_t i = 0; i < lines.size(); ++i) {
    for (const Overlay& overlay : matches[i]) agreeing[overlay] += lines[i].size();
  }

  std::vector<SourceLine> places(lines.size());
  std::map<Overlay, int> latest;  // The last line that each has placed.
  for (int i = 0; i < std::ssize(lines); ++i) {
    const auto best = std::ranges::max_element(matches[i], {}, [&](const Overlay& o) { return agreeing[o]; });
    if (best == matches[i].end() || agreeing[*best] < kTellingLength) continue;
    // Lines that a template filled in lie between lines that it left alone.
    const int first = std::exchange(latest.try_emplace(*best, i).first->second, i);
    for (int j = i; j >= first; --j) {
      if (places[j].line == 0) places[j] = {*best->file, j + best->shift + 1};
    }
  }
  return places;
}

}  // namespace stridescope::cuda::python
