#include "advice/cpu_clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "advice/context.hpp"
#include "analysis/cpu/time_model.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::CallNode;
using profile::CodeKind;
using profile::Metric;

constexpr double kLargestShareUnseen = 0.2;
// A run is near its floor within this many times what reading its data once takes. A shorter one is not worth a remark.
constexpr double kNearFloor = 4, kFewestCycles = 1e7;

const profile::CpuLine* busiest_line_in(const profile::Cpu& cpu, const SourceLine& loop) {
  const auto accesses = [&](const profile::CpuLine& line) {
    return line.facts.loop == loop ? line.metrics[Metric::loads] + line.metrics[Metric::stores] : 0;
  };
  const auto busiest = std::ranges::max_element(cpu.lines, {}, accesses);
  return busiest != cpu.lines.end() && accesses(*busiest) > 0 ? &*busiest : nullptr;
}

}  // namespace

std::vector<OutsideTime> outside_times(const profile::Cpu& cpu,
                                       const std::function<bool(const profile::CpuFunction&)>& counts,
                                       const std::function<bool(const CallNode&)>& is_users) {
  if (!cpu.time.clock || cpu.time.clock->seconds <= 0) return {};
  const std::vector<CallNode>& calls = cpu.time.clock->calls;
  const std::vector<profile::CpuFunction>& functions = cpu.time.functions;
  // By the calling line and the library that it calls, and then by the function called and the one sampled.
  std::map<std::pair<SourceLine, std::string>, std::map<std::pair<int, int>, double>> groups;
  for (const CallNode& node : calls) {
    if (node.seconds <= 0 || !counts(functions[node.function])) continue;
    const CallNode* called = &node;
    while (called->caller != CallNode::kRoot && !is_users(calls[called->caller])) called = &calls[called->caller];
    const bool has_caller = called->caller != CallNode::kRoot;
    if (!has_caller) called = &node;
    groups[{has_caller ? calls[called->caller].where : SourceLine(), functions[called->function].library}]
          [{called->function, node.function}] += node.seconds / cpu.time.clock->seconds;
  }
  std::vector<OutsideTime> times;
  for (const auto& [key, shares] : groups) {
    const auto [called, hottest] =
        std::ranges::max_element(shares, {}, [](const auto& entry) { return entry.second; })->first;
    OutsideTime& time = times.emplace_back(OutsideTime{key.first, &functions[called], &functions[hottest]});
    for (const auto& [pair, share] : shares) time.share += share;
  }
  std::ranges::stable_sort(times, std::ranges::greater(), &OutsideTime::share);
  return times;
}

double share_of_kind(const profile::Cpu& cpu, CodeKind kind) {
  double share = 0;
  for (const profile::CpuFunction& function : cpu.time.functions)
    share += function.kind == kind ? function.time_share : 0;
  return share;
}

std::string hottest_loop_text(const profile::Profile& profile) {
  constexpr double kManyAccesses = 100;
  if (!profile.cpu) return "";
  const replay::TimeModel model(*profile.cpu, true);
  const profile::CpuLoop* loop = model.hottest_loop();
  if (!loop) return "";
  const Context context(profile);
  const bool is_loop = loop->entries > 0;
  std::string text = fmt::format("The hottest {} {}{}, with {} of the time", is_loop ? "loop is at" : "code is at",
                                 context.place(loop->where), loop->function.empty() ? "" : " in " + loop->function,
                                 format_share(model.share_of(*loop)));
  const profile::CpuLine* line = busiest_line_in(*profile.cpu, loop->where);
  const double each =
      line && is_loop ? (line->metrics[Metric::loads] + line->metrics[Metric::stores]) / loop->entries : 0;
  if (each >= kManyAccesses && loop->entries > 1) {
    text += fmt::format(". It runs {}, and makes {} to {} each time", counted(loop->entries, "time"),
                        counted(std::round(each), "access"), line->array);
  }
  if (!loop->reason.empty()) text += fmt::format(". clang left it scalar: {}", loop->reason);
  return text.ends_with('.') ? text : text + '.';
}

std::string cpu_reservation(const profile::Profile& profile) {
  if (!profile.cpu || !profile.kernels.empty()) return "";
  const profile::Cpu& cpu = *profile.cpu;
  if (cpu.lines.empty() && cpu.time.clock)
    return "There is no verdict: the clock shows where the time goes, but the model saw none of the code.";
  const double outside = share_of_kind(cpu, CodeKind::unseen) + share_of_kind(cpu, CodeKind::kernel);
  if (outside >= kLargestShareUnseen) {
    return fmt::format("There is no verdict: {} of the time is in the kernel or in code that the model does not see.",
                       format_share(outside));
  }
  const replay::TimeModel model(cpu, false);
  const profile::CpuLoop* loop = model.hottest_loop();
  const double floor = cpu.facts.touched_bytes * cpu.facts.cycles_per_byte;
  // Vector code that seldom waits is near the core's peak.
  const bool is_near_floor =
      !loop || model.total_cycles() < std::max(kFewestCycles, kNearFloor * floor) ||
      (loop->vectorized && loop->stall_cycles < loop->compute_cycles && model.share_of(*loop) >= 0.5);
  const bool was_forbidden = cpu.time.clock && cpu.time.clock->seconds == 0;
  if (is_near_floor)
    return was_forbidden ? "Nothing is worth fixing in the modelled code, but the time outside it is unknown." : "";
  constexpr double kLargestRatioShown = 1000;
  const double ratio = std::round(model.total_cycles() / std::max(floor, 1.0));
  return fmt::format(
      "No fix is known, but the run takes {}{}x as long as reading its data once would. To gain, do less work in the "
      "hottest {}, at {}.",
      ratio > kLargestRatioShown ? "over " : "", format_count(std::min(ratio, kLargestRatioShown)),
      loop->entries > 0 ? "loop" : "code", Context(profile).place(loop->where));
}

}  // namespace stridescope::advice
