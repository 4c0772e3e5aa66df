#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace stridescope {

// A bar on stderr for work that lasts over a second. It is wiped when it goes out of scope, so that it never mixes
// with the program's own output.
class ProgressBar {
 public:
  // Where stderr is a file, a line now and then takes the bar's place.
  enum class Style : std::uint8_t { bar, lines, hidden };

  ProgressBar(std::string label, std::uint64_t total, Style style = Style::bar);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::uint64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::uint64_t total_;
  Style style_;
  Clock::time_point start_, next_draw_;
  bool drawn_ = false;
};

}  // namespace stridescope
