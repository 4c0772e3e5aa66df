#include "advice/cpu_terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// Of the time. Anything cheaper is a note.
constexpr double kSmallestWarning = 0.05, kSmallestNote = 0.005;
constexpr std::size_t kMostRelated = 8;

// A loop that walks in order can also be vector code. A float sum stays one chain, unless each turn of the loop around
// it has a sum of its own to store: then swapping the two loops makes the sums advance side by side.
double compute_saved_by_order(const profile::Cpu& cpu, const SourceLine& where) {
  constexpr double kMostGainOfOtherLoops = 2;
  const auto loop = std::ranges::find(cpu.time.loops, where, &profile::CpuLoop::where);
  if (loop == cpu.time.loops.end() || loop->entries == 0 || loop->branch_miss_cycles > loop->compute_cycles / 10)
    return 0;
  if (loop->obstacle == profile::VectorObstacle::other)
    return loop->compute_cycles - std::max(loop->vector_cycles, loop->compute_cycles / kMostGainOfOtherLoops);
  const bool stores_each_sum = std::ranges::any_of(cpu.lines, [&](const profile::CpuLine& line) {
    const bool follows = line.where.file == where.file && line.where.line >= where.line && line.facts.loop < where;
    return follows && std::abs(line.metrics[profile::Metric::stores] / loop->entries - 1) < 0.25;
  });
  const bool gains = loop->obstacle == profile::VectorObstacle::float_order && stores_each_sum;
  return gains ? loop->compute_cycles - loop->vector_cycles : 0;
}

}  // namespace

double CpuCase::total(profile::Metric metric) const {
  double sum = 0;
  for (const profile::CpuLine* each : diagnosis.lines) sum += each->metrics[metric];
  return sum;
}

double CpuCase::share_saved(double stall_cycles) const {
  replay::CyclesByLoop savings = diagnosis.stalls_by_loop;
  for (auto& [loop, saved] : savings) {
    saved.stalls *= stall_cycles / diagnosis.stall_cycles;
    saved.ends_conflict = diagnosis.walk.crowded_level != 0;
  }
  if (diagnosis.cause == replay::CpuCause::strided && !diagnosis.walk.column_of_rows)
    savings[line.facts.loop].compute = compute_saved_by_order(cpu, line.facts.loop);
  return replay::TimeModel(cpu, true).share_saved(savings);
}

void set_speedup(profile::Finding& finding, double share_saved) {
  constexpr double kLargestShare = 0.99;
  finding.cost_share = std::min(share_saved, kLargestShare);
  finding.fix.speedup = std::round(100 / (1 - finding.cost_share)) / 100;
}

void settle_speedup(profile::Finding& finding) {
  profile::Fix& fix = finding.fix;
  if (finding.rule == Rule::unseen_code) fix.replay.clear();
  if (!fix.speedup) return;
  finding.cost_share = 1 - 1 / *fix.speedup;
  const std::string gain =
      fmt::format("The program should run about {:.{}f}x as fast.", *fix.speedup, *fix.speedup < 1.2 ? 2 : 1);
  fix.replay = fix.checked ? fix.replay + ' ' + gain : gain + " This is an estimate, and was not replayed.";
}

void add_related(profile::Finding& finding, const SourceLine& where) {
  const bool listed = where == finding.where || std::ranges::count(finding.related, where) > 0;
  if (!listed && finding.related.size() < kMostRelated) finding.related.push_back(where);
}

double CpuCase::cache_bytes(std::size_t level) const {
  const std::vector<double>& sizes = cpu.facts.cache_bytes;
  return sizes.empty() ? 0 : sizes[std::min(level, sizes.size() - 1)];
}

Findings cpu_findings(const Context& context, replay::CpuCause cause,
                      const std::function<void(const CpuCase&, profile::Finding&)>& word) {
  Findings findings;
  if (!context.profile().cpu) return findings;
  const profile::Cpu& cpu = *context.profile().cpu;
  for (const replay::Diagnosis& diagnosis : replay::diagnose(cpu)) {
    if (diagnosis.cause != cause) continue;
    profile::Finding finding{
        .rule = replay::rule_of(cause), .where = diagnosis.where(), .array = diagnosis.line().array};
    for (const profile::CpuLine* line : diagnosis.lines) add_related(finding, line->where);
    const CpuCase found{context, cpu, diagnosis, diagnosis.line(), context.best_change(finding)};
    finding.cost_share = found.share_saved(diagnosis.stall_cycles);
    const bool is_costly = finding.cost_share >= kSmallestWarning;
    if (cpu.time.loops.empty()) {
      finding.cost_share = diagnosis.stall_cycles / cpu.metrics[profile::Metric::stall_cycles];
    } else if (found.change && found.change->outcome.stall_cycles_saved > 0) {
      set_speedup(finding, found.share_saved(found.change->outcome.stall_cycles_saved));
    }
    if (!is_costly && finding.cost_share < (finding.fix.speedup ? kSmallestWarning : 1))
      finding.severity = profile::Severity::note;
    word(found, finding);
    if (found.change || finding.cost_share >= kSmallestNote || cpu.time.loops.empty())
      findings.push_back(std::move(finding));
  }
  return findings;
}

std::string exact_bytes(double bytes) {
  return std::abs(bytes) < 1e6 ? counted(std::abs(bytes), "byte") : format_bytes(std::abs(bytes));
}

}  // namespace stridescope::advice
