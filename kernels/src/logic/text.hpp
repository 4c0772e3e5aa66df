// Text as people save it, shared by the readers and writers.
#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace stridescope::kernels::logic {

inline constexpr std::string_view kBlanks = " \t\r";

inline std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

// Removes the first word from a trimmed text and returns it.
inline std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trim(text.substr(word.size()));
  return word;
}

inline std::size_t byte_order_mark_size(std::string_view text) { return text.starts_with("\xef\xbb\xbf") ? 3 : 0; }

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

inline bool is_printable(char c) { return c >= ' ' && c <= '~'; }

// The start of a user's text, safe to show on a terminal.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  std::string result = "'";
  for (char c : text.substr(0, kLongest)) result += is_printable(c) ? c : '?';
  return result + (text.size() > kLongest ? "...'" : "'");
}

// Why a file that starts like this cannot be read as text, if there is a plain reason.
inline std::string encoding_hint(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return " (the file is UTF-16: save it as ASCII)";
  if (text.starts_with("\x1f\x8b")) return " (the file is compressed: run gunzip)";
  return text.find('\r') == std::string_view::npos ? "" : " (lines must end in LF or CRLF, not CR)";
}

}  // namespace stridescope::kernels::logic
