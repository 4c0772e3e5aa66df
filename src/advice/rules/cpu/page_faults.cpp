#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/cpu_clock.hpp"
#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::CodeKind;

constexpr double kSmallestNote = 0.05, kSmallestWarning = 0.15, kFewestSeconds = 0.03;
constexpr double kSmallestRelated = 0.02;
// Where each page is faulted in this often, the program gives its memory back and takes it again.
constexpr double kFewestRepeats = 2;

// The largest array that the line writes.
const profile::CpuLine* array_written_at(const profile::Cpu& cpu, const SourceLine& where) {
  const profile::CpuLine* largest = nullptr;
  for (const profile::CpuLine& line : cpu.lines) {
    if (line.where != where || line.metrics[profile::Metric::stores] == 0) continue;
    if (!largest || line.facts.array.bytes > largest->facts.array.bytes) largest = &line;
  }
  return largest;
}

Findings find(const Context& context) {
  const std::optional<profile::Cpu>& cpu = context.profile().cpu;
  if (!cpu || !cpu->time.clock) return {};
  const profile::Clock& clock = *cpu->time.clock;
  const double share = share_of_kind(*cpu, CodeKind::page_fault);
  if (share < kSmallestNote || share * clock.seconds < kFewestSeconds) return {};
  const std::vector<OutsideTime> times = outside_times(
      *cpu, [](const profile::CpuFunction& function) { return function.kind == CodeKind::page_fault; },
      [](const profile::CallNode& node) { return node.where.line != 0; });
  if (times.empty()) return {};

  profile::Finding finding{.rule = Rule::page_faults,
                           .severity = profile::Severity::note,
                           .where = times.front().where,
                           .cost_share = share};
  const profile::CpuLine* line = array_written_at(*cpu, finding.where);
  if (line) finding.array = line->array;
  if (line && line->facts.array.where.line != 0) add_related(finding, line->facts.array.where);
  for (const OutsideTime& time : times) {
    if (time.share >= kSmallestRelated && time.where.line != 0) add_related(finding, time.where);
  }
  const std::string name = line ? line->array : "the memory";
  const double repeats = clock.page_faults * cpu->facts.page_bytes / std::max(1.0, clock.faulted_bytes);
  const bool is_repeated = repeats >= kFewestRepeats;
  finding.message = fmt::format(
      "The kernel takes {} of the processor time ({}) for about {}{}. It finds, clears and maps each fresh page at its "
      "first touch.",
      format_share(share), format_duration(share * clock.seconds * 1e9), counted(clock.page_faults, "page fault"),
      is_repeated ? fmt::format(", which bring in the same {} {} times over", format_bytes(clock.faulted_bytes),
                                format_count(std::round(repeats)))
                  : "");
  if (is_repeated) {
    finding.fix.text = fmt::format(
        "Allocate {} once and reuse it. The C library gives a large block back to the kernel when it is freed.", name);
    set_speedup(finding, share * (1 - 1 / repeats));
    if (share >= kSmallestWarning) finding.severity = profile::Severity::warning;
  } else if (line && line->facts.array.bytes >= 2 * cpu->facts.huge_page_bytes &&
             cpu->facts.huge_page_bytes > cpu->facts.page_bytes) {
    finding.fix.text = fmt::format(
        "Align {0} to {1} and call madvise(MADV_HUGEPAGE) on it before its first use, so that one fault brings in {1}.",
        name, format_bytes(cpu->facts.huge_page_bytes));
  }
  return {std::move(finding)};
}

}  // namespace

extern const RuleDefinition page_faults_rule = {
    Rule::page_faults, "The kernel spends much of the time giving the program fresh pages.", find};

}  // namespace stridescope::advice
