#include "cli/occupancy/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/held_registers.hpp"
#include "profile/fields.hpp"
#include "shaders/compile.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

constexpr double kBarWidth = 16;
constexpr std::size_t kLongestText = 80, kMostHeld = 8;

double waves_per_simd(const device::Gpu& gpu, const Assessment& result) {
  return static_cast<double>(result.fit.warps_per_sm) / gpu.sm.partitions;
}

std::string waits_text(const device::Gpu& gpu, const Assessment& result) {
  const shaders::Waits& waits = result.kernel.shader->waits;
  if (waits.round_trips == 0) return "  It waits for no fetch, so more waves would not help.\n";
  const std::string verdict = result.more_waves_help                    ? "more waves would help"
                              : result.fit.warps_per_sm == gpu.sm.warps ? "no more would fit"
                                                                        : "more waves would not help much";
  const shaders::Stretch& turn = waits.worst_loop;
  const std::string loop =
      turn.waves_needed() <= waits.waves_needed()
          ? ""
          : fmt::format("  Each turn of one loop waits up to {} cycles, against {} of arithmetic.\n",
                        format_count(turn.wait_cycles), format_count(turn.arithmetic_cycles));
  return fmt::format(
      "  It waits {} for its {}: up to {} cycles, against {} of arithmetic{}.\n{}  Covering that takes {} on each "
      "SIMD, and it has {}: {}.\n",
      counted(waits.round_trips, "time"), waits.fetches == 1 ? "fetch" : fmt::format("{} fetches", waits.fetches),
      format_count(waits.wait_cycles), format_count(waits.arithmetic_cycles),
      waits.has_loops ? " (with each loop counted once)" : "", loop, counted(waits.most_waves_needed(), "wave"),
      format_number(waves_per_simd(gpu, result)), verdict);
}

}  // namespace

std::string summary(const device::Gpu& gpu, const Assessment& result) {
  const auto& [kernel, needs, fit, step, registers, idle_share, more_waves_help, findings] = result;
  const toolchain::Resources& resources = needs.resources;
  std::string text =
      kernel.shader ? fmt::format("{}, a {} shader, on {} in waves of {}, compiled by {}", kernel.name,
                                  name_of(kernel.shader->stage), gpu.name, gpu.warp_width, kernel.shader->compiler)
                    : fmt::format("{} on {}, in blocks of {}", kernel.name, gpu.name, counted(needs.threads, "thread"));
  text += "\n  " + counted(resources.registers, "register");
  if (resources.scalar_registers != 0) text += ", " + counted(resources.scalar_registers, "scalar register");
  text += fmt::format(", {} of shared memory", format_bytes(static_cast<double>(needs.shared_bytes())));
  if (resources.stack_bytes != 0) text += fmt::format(", {} of stack", format_bytes(resources.stack_bytes));
  if (resources.spill_store_bytes != 0) {
    text += fmt::format(", spills of {} stored and {} loaded", format_bytes(resources.spill_store_bytes),
                        format_bytes(resources.spill_load_bytes));
  }
  const std::string limit = fit.warps_per_sm == gpu.sm.warps ? "" : fmt::format(", limited by {}", name_of(fit.limit));
  if (const auto why = analysis::why_it_cannot_run(gpu, needs)) {
    text += fmt::format("\n  It cannot run: {}.\n", *why);
  } else if (kernel.shader) {
    text +=
        fmt::format("\n  Occupancy {}%: {} of {} waves on each SM, or {} on each SIMD{}.\n", format_number(fit.percent),
                    fit.warps_per_sm, gpu.sm.warps, format_number(waves_per_simd(gpu, result)), limit);
  } else {
    text += fmt::format("\n  Occupancy {}%: {} and {} of {} warps on each SM{}.\n", format_number(fit.percent),
                        counted(fit.blocks_per_sm, "block"), fit.warps_per_sm, gpu.sm.warps, limit);
  }
  if (step) text += fmt::format("  {}.\n", step->text);
  if (kernel.shader) text += waits_text(gpu, result);
  for (const profile::Finding& finding : findings) {
    if (finding.severity != profile::Severity::warning) continue;
    text += fmt::format("\n  warning [{}] {}\n  Fix: {}\n", name_of(finding.rule), finding.message, finding.fix.text);
  }
  return text;
}

std::string register_listing(const profile::RegisterUse& use) {
  if (use.lines.empty() || use.peak == 0) return "";
  std::string text = fmt::format("\nLive registers by line{}\n",
                                 use.is_estimate ? ", estimated before the compiler has scheduled the code" : "");
  std::string file, source;
  std::vector<std::string_view> lines;
  for (const auto& [where, live] : use.lines) {
    if (where.file != file) {
      source = try_read_file(file = where.file).value_or("");
      lines = split_lines(source);
      text += fmt::format("  {}\n", path_from(std::filesystem::current_path(), file));
    }
    const std::string bar(static_cast<std::size_t>(std::ceil(kBarWidth * live / use.peak)), '#');
    text += fmt::format("  {:>5} {:>4} {:<{}} {} {}\n", where.line, live, bar, static_cast<int>(kBarWidth),
                        where == use.peak_line ? "peak" : "    ",
                        where.line <= std::ssize(lines) ? lines[where.line - 1].substr(0, kLongestText) : "");
  }
  text += "  Held at the peak:\n";
  for (std::size_t i = 0; i < std::min(use.held.size(), kMostHeld); ++i)
    text += fmt::format("    {}\n", advice::held_value(use.held[i], use.peak_line));
  return text;
}

std::string shader_table(const device::Gpu& gpu, std::span<const Assessment> results) {
  std::string text =
      fmt::format("{} on {} in waves of {}, compiled by {}\n\n", counted(static_cast<double>(results.size()), "shader"),
                  gpu.name, gpu.warp_width, results.front().kernel.shader->compiler);
  const auto row = [&](const auto&... cells) {
    text += fmt::format("{:>9} {:>9} {:>6} {:>7} {:>6} {:>7} {:>5}  {:<13} {:<14} {}\n", cells...);
  };
  row("occupancy", "registers", "spills", "shared", "waves", "fetches", "waits", "limit", "finding", "shader");
  for (const Assessment& result : results) {
    const shaders::Waits& waits = result.kernel.shader->waits;
    row(format_share(result.fit.percent / 100), result.needs.resources.registers,
        result.needs.resources.spill_store_bytes, result.needs.shared_bytes(),
        format_number(waves_per_simd(gpu, result)), waits.fetches, waits.round_trips,
        result.fit.warps_per_sm == gpu.sm.warps ? "" : name_of(result.fit.limit),
        result.findings.empty() ? "" : name_of(result.findings.front().rule), printable_line(result.kernel.name));
  }
  return text +
         "\nSpills and shared memory are in bytes, and waves are for each SIMD. Name one shader to see its lines.\n";
}

}  // namespace stridescope::cli
