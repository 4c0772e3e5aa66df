#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "advice/floors.hpp"
#include "advice/program_findings.hpp"
#include "advice/replayed.hpp"
#include "advice/rules.hpp"
#include "advice/wording.hpp"
#include "report/cpu_time.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::Metric;

std::string joined(const std::vector<std::string>& parts) { return fmt::format("{}", fmt::join(parts, ", ")); }

std::string device_text(const std::string& name, bool validated, std::string_view scope = "") {
  return fmt::format("{} ({}validated against the hardware{})", name, validated ? "" : "not ", validated ? scope : "");
}

std::string miss_classes(const profile::Metrics& metrics) {
  std::vector<std::pair<double, std::string_view>> classes = {{metrics[Metric::l1d_conflict_misses], "conflict"},
                                                              {metrics[Metric::l1d_capacity_misses], "capacity"},
                                                              {metrics[Metric::l1d_coherence_misses], "coherence"},
                                                              {metrics[Metric::l1d_cold_misses], "cold"}};
  std::ranges::sort(classes, std::ranges::greater());
  std::vector<std::string> parts;
  for (const auto& [count, name] : classes) {
    const double share = count / std::max(1.0, metrics[Metric::l1d_misses]);
    if (share >= 0.01) parts.push_back(fmt::format("{} {}", format_share(share), name));
  }
  return joined(parts);
}

std::string misses_text(const profile::Cpu& cpu, Metric metric, std::string_view level) {
  const std::string text = counted(cpu.metrics[metric], fmt::format("{} miss", level));
  const auto range = cpu.ranges.find(metric);
  if (range == cpu.ranges.end() || range->second.high <= 1.02 * range->second.low) return text;
  return fmt::format("{} ({} to {}, as pages are placed)", text, format_count(range->second.low),
                     format_count(range->second.high));
}

std::string shape_text(Dim3 grid, Dim3 block, profile::Dialect dialect) {
  if (dialect == profile::Dialect::cuda) return fmt::format("<<<{},{}>>>", format_dim3(grid), format_dim3(block));
  const Dim3 global{grid.x * block.x, grid.y * block.y, grid.z * block.z};
  return fmt::format("[global {}, local {}]", format_dim3(global), format_dim3(block));
}

std::string against_ideal(double actual, double ideal, std::string_view noun) {
  const std::string text = counted(actual, noun);
  return ideal > 0 && actual >= 1.1 * ideal ? fmt::format("{} ({}x the ideal)", text, format_number(actual / ideal))
                                            : text;
}

}  // namespace

std::vector<std::string> setup_lines(const profile::Profile& profile) {
  std::vector<std::string> lines;
  const profile::RunInfo& run = profile.run;
  if (profile.gpu_device) {
    const bool has_opencl =
        std::ranges::count(profile.kernels, profile::Dialect::opencl, &profile::Kernel::dialect) > 0;
    lines.push_back(device_text(*profile.gpu_device, run.gpu_validated, has_opencl ? " for CUDA only" : "") +
                    (run.cold ? ", cold caches" : ", warm caches"));
  }
  if (profile.cpu_device) lines.push_back(device_text(*profile.cpu_device, run.cpu_validated));
  if (lines.empty()) return lines;
  if (!run.overrides.empty()) lines.back() += ", with " + joined(run.overrides);
  if (run.processes > 1) lines.back() += ", " + counted(static_cast<double>(run.processes), "process");
  return lines;
}

std::vector<std::string> caveats(const profile::Profile& profile) {
  std::vector<std::string> lines;
  if (!profile.complete) lines.emplace_back("The run did not finish, so this profile is incomplete.");
  if (profile.complete && profile.run.status != 0) {
    lines.push_back(
        fmt::format("The program ended with status {}, so the figures are those of a failed run.", profile.run.status));
  }
  for (const std::string& cause : profile.run.unjudged) lines.push_back(fmt::format("Not judged: {}.", cause));
  if (!profile.run.checks) lines.emplace_back("Races and uninitialised reads were not looked for (--no-checks).");
  return lines;
}

std::vector<const profile::Kernel*> kernels_by_time(const profile::Profile& profile) {
  std::vector<const profile::Kernel*> kernels;
  for (const profile::Kernel& kernel : profile.kernels) {
    if (kernel.launches > 0) kernels.push_back(&kernel);  // Or else an autotuner only tried it.
  }
  std::ranges::stable_sort(kernels, std::ranges::greater(),
                           [](const auto* kernel) { return kernel->metrics[Metric::duration_ns]; });
  return kernels;
}

std::string launch_text(const profile::Kernel& kernel) {
  const Dim3 grid = kernel.grid, block = kernel.block;
  if (kernel.language == profile::Language::triton)
    return fmt::format("{}[{}]({})", kernel.name, format_dim3(grid), kernel.configuration);
  if (kernel.language == profile::Language::numba)
    return fmt::format("{}[{}, {}]", kernel.name, format_dim3(grid), format_dim3(block));
  return kernel.name + (kernel.dialect == profile::Dialect::cuda ? "" : " ") +
         shape_text(kernel.grid, kernel.block, kernel.dialect);
}

std::string cost_text(const profile::Kernel& kernel) {
  const std::string launches = counted(static_cast<double>(kernel.launches), "launch");
  if (!kernel.metrics.has(Metric::duration_ns)) return launches + ", not timed";
  std::string text = (kernel.coverage.unfinished_launches > 0 ? "at least " : "about ") +
                     format_duration(kernel.metrics[Metric::duration_ns]);
  if (kernel.launches > 1) text += " in " + launches;
  return kernel.limit ? text + ", limited by " + advice::describe_limit(*kernel.limit, kernel.dialect) : text;
}

std::string floor_text(const profile::Kernel& kernel) {
  const std::string floor = advice::describe_floor(kernel);
  const profile::Metrics& metrics = kernel.metrics;
  const double duration = metrics[Metric::duration_ns];
  if (floor.empty() || !(duration > 0)) return "";
  const double rate = metrics[Metric::distinct_bytes] / duration;
  std::string text =
      fmt::format("{}; {} GB/s (DRAM gives {})", floor, format_count(rate), format_count(kernel.facts.peak_gb_per_s));
  if (metrics[Metric::flops] > 0) {
    text += fmt::format(", {} of {} TFLOP/s", format_number(metrics[Metric::flops] / duration / 1000),
                        format_number(kernel.facts.peak_gflops / 1000));
  }
  return text;
}

std::vector<std::pair<profile::Limit, double>> unit_loads(const profile::Kernel& kernel) {
  using enum profile::Limit;
  std::vector<std::pair<profile::Limit, double>> loads;
  for (const auto& [limit, bound] : kernel.facts.bounds_ns) {
    const bool is_unit = limit != latency && limit != launch && limit != pipeline;
    if (is_unit && kernel.facts.duration_ns > 0)
      loads.emplace_back(limit, std::min(bound / kernel.facts.duration_ns, 1.0));
  }
  std::ranges::stable_sort(loads, std::ranges::greater(), [](const auto& load) { return load.second; });
  return loads;
}

std::string units_text(const profile::Kernel& kernel) {
  constexpr std::size_t kMostUnits = 3;
  std::vector<std::string> parts;
  for (const auto& [limit, load] : unit_loads(kernel)) {
    if (parts.size() < kMostUnits)
      parts.push_back(fmt::format("{} {}", advice::describe_limit(limit, kernel.dialect), format_share(load)));
  }
  return parts.empty() ? "" : "busy: " + joined(parts);
}

std::vector<std::string> shape_lines(const profile::Kernel& kernel, std::size_t most) {
  std::vector<std::string> lines;
  if (kernel.shapes.size() < 2) return lines;
  std::vector<profile::ShapeTotals> shapes = kernel.shapes;
  std::ranges::stable_sort(shapes, std::ranges::greater(), &profile::ShapeTotals::duration_ns);
  auto launches = static_cast<double>(kernel.launches);
  double duration = kernel.metrics[Metric::duration_ns];
  for (const profile::ShapeTotals& shape : std::span(shapes).first(std::min(shapes.size(), most))) {
    lines.push_back(fmt::format("{}: {} in {}, {:.1f}x the floor, limited by {}",
                                shape_text(shape.grid, shape.block, kernel.dialect), format_duration(shape.duration_ns),
                                counted(shape.launches, "launch"), shape.duration_ns / std::max(shape.floor_ns, 1.0),
                                advice::describe_limit(shape.limit, kernel.dialect)));
    launches -= shape.launches;
    duration -= shape.duration_ns;
  }
  if (launches >= 1)
    lines.push_back(fmt::format("other shapes: {} in {}", format_duration(duration), counted(launches, "launch")));
  return lines;
}

std::vector<std::string> machine_lines(const profile::Line& line) {
  if (line.machine_counts.empty()) return line.machine_code;
  std::vector<std::string> lines{fmt::format("{:>9}  {}", "warps", "instruction (in the first launch)")};
  for (std::size_t i = 0; i < line.machine_code.size(); ++i) {
    const std::string count = i < line.machine_counts.size() ? format_count(line.machine_counts[i]) : "";
    lines.push_back(fmt::format("{:>9}  {}", count, line.machine_code[i]));
  }
  return lines;
}

std::vector<std::string> cpu_lines(const profile::Profile& profile) {
  const profile::Cpu& cpu = *profile.cpu;
  std::vector<std::string> times = cpu_time_lines(profile);
  if (cpu.lines.empty() && !times.empty()) return times;
  const profile::Metrics& metrics = cpu.metrics;
  std::vector<std::string> lines = {
      fmt::format("{} and {}, about {}", counted(metrics[Metric::loads], "load"),
                  counted(metrics[Metric::stores], "store"), counted(metrics[Metric::stall_cycles], "stall cycle")),
      misses_text(cpu, Metric::l1d_misses, "L1")};
  if (const std::string classes = miss_classes(metrics); !classes.empty()) lines.back() += ": " + classes;
  for (const auto& [metric, level] :
       {std::pair{Metric::l2_misses, "L2"}, {Metric::l3_misses, "L3"}, {Metric::tlb_misses, "TLB"}}) {
    if (metrics[metric] > 0) lines.push_back(misses_text(cpu, metric, level));
  }
  if (metrics[Metric::branch_misses] > 0)
    lines.push_back(counted(metrics[Metric::branch_misses], "mispredicted branch"));
  lines.insert(lines.end(), times.begin(), times.end());
  return lines;
}

std::string line_text(const profile::Line& line) {
  const profile::Metrics& m = line.metrics;
  std::vector<std::string> parts;
  if (m[Metric::global_sectors] > 0)
    parts.push_back(against_ideal(m[Metric::global_sectors], m[Metric::global_sectors_ideal], "sector"));
  if (m[Metric::shared_wavefronts] > 0) {
    parts.push_back(against_ideal(m[Metric::shared_wavefronts], m[Metric::shared_wavefronts_ideal], "bank pass"));
  }
  if (m[Metric::local_sectors] > 0) parts.push_back(counted(m[Metric::local_sectors], "stack sector"));
  if (m[Metric::constant_replays] > 0) parts.push_back(counted(m[Metric::constant_replays], "constant replay"));
  if (const double accesses = m[Metric::loads] + m[Metric::stores]; accesses > 0) {
    parts.push_back(fmt::format("{} in {}", counted(m[Metric::l1d_misses], "L1 miss"), counted(accesses, "access")));
  }
  if (parts.empty() && m[Metric::warp_instructions] > 0)
    parts.push_back(counted(m[Metric::warp_instructions], "instruction"));
  return joined(parts);
}

std::string share_text(const profile::Finding& finding) {
  if (advice::is_about_the_program(finding.rule)) return format_share(finding.cost_share) + " of the program's time";
  return fmt::format("{} of the time", format_share(finding.cost_share));
}

std::string_view rule_summary(profile::Rule rule) {
  const auto rules = advice::all_rules();
  const auto found = std::ranges::find(rules, rule, &advice::RuleDefinition::rule);
  return found != rules.end() ? found->summary : "";
}

std::string combined_text(const profile::CombinedFix& combined, const advice::Context& context) {
  const profile::Profile& profile = context.profile();
  std::vector<std::string> each;
  for (const std::size_t index : combined.findings) each.push_back(std::to_string(index + 1));
  const std::string numbers = advice::listed(each);
  const std::string outcome = advice::describe_outcome(
      combined.checked, combined.limit_after,
      context.dialect(combined.findings.empty() ? "" : profile.findings[combined.findings.front()].symbol));
  if (!advice::need_each_other(combined, profile.findings))
    return fmt::format("Fixes {}, replayed together: {}.", numbers, outcome);
  return fmt::format("Fixes {} are {} needed. Replayed together: {}.", numbers,
                     combined.findings.size() == 2 ? "both" : "all", outcome);
}

}  // namespace stridescope::report
