#include "frontends/cuda/python/embedded_source.hpp"

#include <algorithm>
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

}  // namespace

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
