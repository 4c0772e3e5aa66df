// What the page's drawings are made of.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "report/html/markup.hpp"

namespace stridescope::report {

// Every figure is drawn on this canvas, and scales with the page.
inline constexpr double kWidth = 480, kHeight = 150, kLeft = 62, kPlot = kWidth - kLeft - 6;
inline constexpr double kLaneTop = 6, kLaneHeight = 14;

struct Canvas {
  Markup svg;
  std::string caption;

  void box(std::string_view style, double x, double y, double width, double height) {
    svg.add(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}"/>)", style, x, y,
            std::max(width, 0.5), std::max(height, 0.5));
  }
  void line(std::string_view style, double x1, double y1, double x2, double y2) {
    svg.add(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
  }
  void label(double x, double y, std::string_view text, std::string_view anchor = "start") {
    svg.add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, text);
  }
  void axis_label(double y, std::string_view text) { label(kLeft - 6, y + 4, text, "end"); }

  // Draws the row of lanes, and calls `connect(address, x)` for each active one.
  void lanes(std::span<const double> addresses, const auto& connect) {
    axis_label(kLaneTop + kLaneHeight / 2, "lanes");
    const double step = kPlot / static_cast<double>(addresses.size());
    for (double x = kLeft; const double address : addresses) {
      box(address < 0 ? "empty" : "work", x + 0.1 * step, kLaneTop, 0.8 * step, kLaneHeight);
      if (address >= 0) connect(address, x + step / 2);
      x += step;
    }
  }
};

inline Markup figure(std::string_view side, const Canvas& canvas) {
  return Markup(
      R"(<figure><svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg><figcaption><b>{}</b> {}</figcaption></figure>)",
      kWidth, kHeight, canvas.caption, canvas.svg, side, canvas.caption);
}

inline Markup bar(std::string_view style, double share) {
  return Markup(R"(<span class="bar {}" style="--share:{:.1f}%"></span>)", style, 100 * std::clamp(share, 0.0, 1.0));
}

}  // namespace stridescope::report
