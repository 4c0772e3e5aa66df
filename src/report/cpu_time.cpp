#include "report/cpu_time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "advice/context.hpp"
#include "advice/cpu_clock.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::CodeKind;

constexpr double kSmallestShareShown = 0.01;

std::string clock_text(const profile::Cpu& cpu) {
  const double kernel = advice::share_of_kind(cpu, CodeKind::kernel) + advice::share_of_kind(cpu, CodeKind::page_fault);
  const double unseen = advice::share_of_kind(cpu, CodeKind::unseen);
  std::string text =
      fmt::format("{} of processor time on this machine", format_duration(cpu.time.clock->seconds * 1e9));
  if (kernel >= kSmallestShareShown) text += fmt::format(", {} in the kernel", format_share(kernel));
  if (unseen >= kSmallestShareShown) text += fmt::format(", {} in code that is not modelled", format_share(unseen));
  return fmt::format("{} ({})", text, counted(cpu.time.clock->samples, "sample"));
}

// The line that most of the function's own time is called from.
std::string caller_text(const profile::CpuTime& time, int function, const advice::Context& context) {
  const std::vector<profile::CallNode>& calls = time.clock->calls;
  std::map<std::pair<int, SourceLine>, double> callers;
  for (const profile::CallNode& node : calls) {
    if (node.function != function) continue;
    std::int64_t caller = node.caller;
    while (caller != profile::CallNode::kRoot && calls[caller].function == function) caller = calls[caller].caller;
    if (caller != profile::CallNode::kRoot) callers[{calls[caller].function, calls[caller].where}] += node.seconds;
  }
  if (callers.empty()) return "";
  const auto& [caller, where] =
      std::ranges::max_element(callers, {}, [](const auto& entry) { return entry.second; })->first;
  return fmt::format(", {}from {}{}", callers.size() > 1 ? "mostly " : "", time.functions[caller].name,
                     where.line != 0 ? " at " + context.place(where) : "");
}

}  // namespace

std::vector<std::string> cpu_time_lines(const profile::Profile& profile) {
  const profile::Cpu& cpu = *profile.cpu;
  std::vector<std::string> lines;
  if (cpu.facts.windows > 0) {
    lines.push_back(fmt::format(
        "These are estimates from {} of the run, its start and {}; --exact models it all. L1 misses are within {} "
        "at 95% confidence, but those of outer caches may be off by a factor of two or three.",
        format_share(profile.run.analysed_share), counted(cpu.facts.windows, "window"),
        format_share(std::max(0.001, cpu.metrics[profile::Metric::l1d_misses_uncertainty] /
                                         std::max(1.0, cpu.metrics[profile::Metric::l1d_misses])))));
  }
  if (cpu.time.clock && cpu.time.clock->seconds > 0) lines.push_back(clock_text(cpu));
  if (std::string hottest = advice::hottest_loop_text(profile); !hottest.empty()) lines.push_back(std::move(hottest));
  return lines;
}

std::vector<std::string> function_lines(const profile::Profile& profile, std::size_t most) {
  std::vector<std::string> lines;
  if (!profile.cpu || !profile.cpu->time.clock) return lines;
  const profile::CpuTime& time = profile.cpu->time;
  const advice::Context context(profile);
  for (std::size_t index = 0; index < std::min(most, time.functions.size()); ++index) {
    const profile::CpuFunction& function = time.functions[index];
    if (function.time_share < kSmallestShareShown) break;
    const bool names_library = function.kind != CodeKind::instrumented && !function.name.starts_with('[');
    lines.push_back(fmt::format("{:>5}  {:.120}{}{}", format_share(function.time_share), function.name,
                                names_library ? " in " + function.library : "",
                                caller_text(time, static_cast<int>(index), context)));
  }
  return lines;
}

}  // namespace stridescope::report
