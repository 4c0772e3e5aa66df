#include "support/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "support/text.hpp"

namespace stridescope {

using namespace std::chrono_literals;

namespace {

std::string format_wait(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

ProgressBar::ProgressBar(std::string label, std::uint64_t total, Style style)
    : label_(std::move(label)),
      total_(std::max<std::uint64_t>(total, 1)),
      style_(style),
      start_(Clock::now()),
      next_draw_(start_ + (style == Style::bar ? 1s : 8s)) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::update(std::uint64_t done) {
  const Clock::time_point now = Clock::now();
  if (now < next_draw_ || style_ == Style::hidden) return;

  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total_));
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const std::string left = share > 0 ? fmt::format(", {} left", format_wait(seconds / share - seconds)) : "";
  if (style_ == Style::lines) {
    next_draw_ = now + std::min<Clock::duration>(now - start_, 5min);
    std::fputs(fmt::format("stridescope: {} is {:.0f}% done{}\n", printable(label_), 100 * share, left).c_str(),
               stderr);
    return;
  }
  next_draw_ = now + 200ms;
  drawn_ = true;
  constexpr std::size_t kWidth = 24;
  const std::string bar(static_cast<std::size_t>(share * kWidth), '#');
  std::fputs(
      fmt::format("\r{:.30} [{:<{}}] {:.0f}%{}\x1b[K", printable(label_), bar, kWidth, 100 * share, left).c_str(),
      stderr);
}

}  // namespace stridescope
