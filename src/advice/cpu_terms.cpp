#include "advice/cpu_terms.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// Of the stalls plus a cycle for each access. Anything cheaper is a note.
constexpr double kSmallestWarning = 0.05;
constexpr std::size_t kMostRelated = 8;

}  // namespace

double CpuCase::total(profile::Metric metric) const {
  double sum = 0;
  for (const profile::CpuLine* each : diagnosis.lines) sum += each->metrics[metric];
  return sum;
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
        .rule = replay::rule_of(cause),
        .severity = diagnosis.time_share >= kSmallestWarning ? profile::Severity::warning : profile::Severity::note,
        .where = diagnosis.line().where,
        .array = diagnosis.line().array,
        .cost_share = diagnosis.stall_cycles / cpu.metrics[profile::Metric::stall_cycles]};
    for (const profile::CpuLine* line : diagnosis.lines) {
      const bool listed = line->where == finding.where || std::ranges::count(finding.related, line->where) > 0;
      if (!listed && finding.related.size() < kMostRelated) finding.related.push_back(line->where);
    }
    word({context, cpu, diagnosis, diagnosis.line(), context.best_change(finding)}, finding);
    findings.push_back(std::move(finding));
  }
  return findings;
}

std::string exact_bytes(double bytes) {
  return std::abs(bytes) < 1e6 ? counted(std::abs(bytes), "byte") : format_bytes(std::abs(bytes));
}

std::size_t find_identifier(std::string_view source, std::string_view name) {
  const auto is_word = [&](std::size_t at) {
    return at < source.size() && (std::isalnum(static_cast<unsigned char>(source[at])) || source[at] == '_');
  };
  std::size_t at = source.find(name);
  while (at != std::string_view::npos && (is_word(at - 1) || is_word(at + name.size()))) at = source.find(name, at + 1);
  return at;
}

}  // namespace stridescope::advice
