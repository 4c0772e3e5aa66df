#include "report/html/overview.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "advice/wording.hpp"
#include "report/html/canvas.hpp"
#include "report/summary.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::Metric;

constexpr double kSectorBytes = 32, kWavefrontBytes = 128;
constexpr std::size_t kMostUnits = 7, kMostShapes = 12;

bool is_positive(double value) { return std::isfinite(value) && value > 0; }

// Both axes are logarithmic, and end at whole decades.
Markup roofline(const profile::Kernel& kernel) {
  const double flops = kernel.metrics[Metric::flops], bytes = kernel.metrics[Metric::distinct_bytes];
  const double intensity = flops / bytes, rate = flops / kernel.metrics[Metric::duration_ns];
  const double peak = kernel.facts.peak_gflops, bandwidth = kernel.facts.peak_gb_per_s, ridge = peak / bandwidth;
  if (!std::ranges::all_of(std::array{intensity, rate, peak, bandwidth, ridge}, is_positive)) return {};
  const double left = std::floor(std::log10(std::min(intensity, ridge / 10)) - 0.2);
  const double right = std::ceil(std::log10(std::max(intensity, ridge)) + 0.3);
  const double bottom = std::floor(std::min(std::log10(rate), left + std::log10(bandwidth)) - 0.1);
  const double top = std::log10(std::max(peak, rate)) + 0.25;
  constexpr double kBase = kHeight - 22, kTop = 6, kMostTicks = 5;
  const auto x = [&](double value) { return kLeft + (std::log10(value) - left) / (right - left) * (kPlot - 24); };
  const auto y = [&](double value) { return kBase - (std::log10(value) - bottom) / (top - bottom) * (kBase - kTop); };

  Canvas canvas;
  const double first = std::pow(10, left), last = std::pow(10, right), roof = std::min(peak, intensity * bandwidth);
  canvas.line("axis", kLeft, kTop, kLeft, kBase);
  canvas.line("axis", kLeft, kBase, x(last), kBase);
  for (double decade = left; decade <= right; decade += std::ceil((right - left) / kMostTicks))
    canvas.label(x(std::pow(10, decade)), kHeight - 4, format_number(std::pow(10, decade)),
                 decade == left ? "start" : "middle");
  for (double decade = bottom; decade <= top; decade += std::ceil((top - bottom) / kMostTicks))
    canvas.axis_label(y(std::pow(10, decade)), format_number(std::pow(10, decade) / 1000));
  canvas.line("curve", x(first), y(first * bandwidth), x(ridge), y(peak));
  canvas.line("curve", x(ridge), y(peak), x(last), y(peak));
  canvas.line("limit", x(intensity), y(rate), x(intensity), y(roof));
  canvas.svg.add(R"(<circle class="marker" cx="{:.1f}" cy="{:.1f}" r="6"/>)", x(intensity), y(rate));
  canvas.caption =
      fmt::format("TFLOP/s against operations for each distinct byte. At {} the roof is {}, and the kernel reaches {}.",
                  format_number(intensity), format_number(roof / 1000), format_number(rate / 1000));
  return figure("Roofline.", canvas);
}

Markup units(const profile::Kernel& kernel) {
  const auto loads = unit_loads(kernel);
  Markup rows;
  for (const auto& [limit, load] : std::span(loads).first(std::min(loads.size(), kMostUnits))) {
    rows.add("<span>{}</span>{}<span>{}</span>", advice::describe_limit(limit, kernel.dialect),
             bar(limit == kernel.limit ? "slow" : "plain", load), format_share(load));
  }
  if (rows.empty()) return rows;
  return Markup(
      R"(<figure><div class="loads">{}</div><figcaption><b>Units.</b> The share of the {} for which each is busy.</figcaption></figure>)",
      rows, kernel.launches > 1 ? "longest launch" : "launch");
}

Markup traffic(const profile::Kernel& kernel) {
  const profile::Metrics& m = kernel.metrics;
  const double asked = m[Metric::global_load_sectors] * kSectorBytes,
               from_l2 = m[Metric::l2_read_sectors] * kSectorBytes;
  const auto hits = [](double missed, double all) {
    return all > 0 ? format_share(std::max(1 - missed / all, 0.0)) : "";
  };
  if (m[Metric::global_sectors] == 0) return {};
  Markup rows("<tr><th></th><th>Read</th><th>Written</th><th>Read hits</th></tr>");
  const auto row = [&](std::string_view level, double read, double written, const std::string& hit_rate) {
    rows.add("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>", level, format_bytes(read), format_bytes(written),
             hit_rate);
  };
  row("Threads ⇄ L1", asked, m[Metric::global_sectors] * kSectorBytes - asked, hits(from_l2, asked));
  row("L1 ⇄ L2", from_l2, m[Metric::l2_write_sectors] * kSectorBytes, hits(m[Metric::dram_read_bytes], from_l2));
  row("L2 ⇄ DRAM", m[Metric::dram_read_bytes], m[Metric::dram_write_bytes], "");
  const double shared = m[Metric::shared_wavefronts] * kWavefrontBytes;
  return Markup(
      "<figure><table>{}</table><figcaption><b>Traffic.</b> In whole sectors, for {} of distinct "
      "data.{}</figcaption></figure>",
      rows, format_bytes(m[Metric::distinct_bytes]),
      shared > 0 ? fmt::format(" The banks of {} memory pass {} more.",
                               kernel.dialect == profile::Dialect::cuda ? "shared" : "__local", format_bytes(shared))
                 : "");
}

}  // namespace

Markup kernel_figures(const profile::Kernel& kernel) {
  if (!(kernel.metrics[Metric::floor_ns] > 0)) return {};
  Markup html(R"(<p>{}.</p><div class="panels">{}{}{}</div>)", floor_text(kernel), roofline(kernel), units(kernel),
              traffic(kernel));
  for (const std::string& shape : shape_lines(kernel, kMostShapes))
    html.add(R"(<p class="quiet"><code>{}</code></p>)", shape);
  return html;
}

Markup kernel_card(const profile::Kernel& kernel) {
  if (!kernel.metrics.has(Metric::duration_ns)) return {};
  const std::string launches =
      kernel.launches > 1 ? "in " + counted(static_cast<double>(kernel.launches), "launch") + ", " : "";
  return Markup(
      R"(<section class="lead"><h2><code>{}</code></h2><div><span class="time">{}</span> {}{}</div>{}</section>)",
      launch_text(kernel), format_duration(kernel.metrics[Metric::duration_ns]), launches,
      kernel.limit ? "limited by " + advice::describe_limit(*kernel.limit, kernel.dialect) : "",
      kernel_figures(kernel));
}

}  // namespace stridescope::report
