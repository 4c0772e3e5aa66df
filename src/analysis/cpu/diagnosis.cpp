#include "analysis/cpu/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace stridescope::replay {
namespace {

using Line = profile::CpuLine;
using profile::Metric;

constexpr double kSmallestTimeShare = 0.01, kSmallestStallShare = 0.01;
constexpr double kFewestMisses = 500;
constexpr double kSmallestWalkShare = 0.03;  // Of misses. A stream walks once in 64 lines, which no fix avoids.

// Lines that step through an array alike may each use another part of what is fetched, as with a struct's fields.
class LineUse {
 public:
  explicit LineUse(const profile::Cpu& cpu) : line_bytes_(cpu.facts.line_bytes) {
    for (const Line& line : cpu.lines) {
      auto& [used, fetched] = walks_[{line.array, line.facts.stride}];
      used += line.facts.bytes_used;
      fetched += line.metrics[Metric::l1d_misses] * line_bytes_;
    }
  }

  bool is_strided(const Line& line) const {
    // Small blocks that were allocated one after another are evenly spaced, but they are no array.
    if (is_many_small_blocks(line)) return false;
    const double stride = line.facts.stride;
    const auto [used, fetched] = walks_.at({line.array, stride});
    return std::abs(stride) >= line_bytes_ / 2 && used <= 0.4 * fetched;
  }

 private:
  double line_bytes_;
  std::map<std::pair<std::string_view, double>, std::pair<double, double>> walks_;
};

struct Cost {
  double stall_cycles = 0, misses = 0;
};

Cost cost_of(CpuCause cause, const Line& line, bool strided) {
  const profile::Metrics& metrics = line.metrics;
  const double far_misses = metrics[Metric::l1d_cold_misses] + metrics[Metric::l1d_capacity_misses];
  switch (cause) {
    case CpuCause::conflict: return {metrics[Metric::conflict_stall_cycles], metrics[Metric::l1d_conflict_misses]};
    case CpuCause::strided:
      // Where conflicts prevail, they are why the rest of each line goes unused.
      if (!strided || far_misses < metrics[Metric::l1d_conflict_misses] / 4) return {};
      return {metrics[Metric::cold_stall_cycles] + metrics[Metric::capacity_stall_cycles] +
                  metrics[Metric::tlb_stall_cycles] * far_misses / metrics[Metric::l1d_misses],
              far_misses};
    case CpuCause::capacity:
      if (strided) return {};
      return {metrics[Metric::capacity_stall_cycles], metrics[Metric::l1d_capacity_misses]};
    case CpuCause::tlb:
      if (metrics[Metric::tlb_misses] < kSmallestWalkShare * metrics[Metric::l1d_misses]) return {};
      return {metrics[Metric::tlb_stall_cycles], metrics[Metric::tlb_misses]};
    case CpuCause::false_sharing:
      return {metrics[Metric::false_sharing_stall_cycles], metrics[Metric::l1d_false_sharing_misses]};
    case CpuCause::true_sharing:
      return {metrics[Metric::true_sharing_stall_cycles],
              metrics[Metric::l1d_coherence_misses] - metrics[Metric::l1d_false_sharing_misses]};
  }
  return {};
}

// A line that walks its array in order cannot fill a set alone, unless it has several places in it at once.
bool conflicts_between_arrays(const Line& line, double line_bytes) {
  const std::string& evictor = line.facts.evictor;
  return line.facts.stride != 0 && std::abs(line.facts.stride) <= line_bytes && !evictor.empty() &&
         evictor != line.array;
}

struct Group {
  std::vector<std::pair<double, const Line*>> lines;
  Cost cost;
};
using Groups = std::map<std::tuple<CpuCause, bool, std::string>, Group>;  // By cause, between_arrays and array.

// An array that thrashes a set also evicts whatever else falls there, and one fix cures both.
void add_victims(Groups& groups) {
  const auto between = groups.find({CpuCause::conflict, true, ""});
  if (between == groups.end()) return;
  Group& victims = between->second;
  std::erase_if(victims.lines, [&](const auto& entry) {
    const auto& [cycles, line] = entry;
    const auto culprit = groups.find({CpuCause::conflict, false, line->facts.evictor});
    if (culprit == groups.end() || culprit->second.cost.stall_cycles < cycles) return false;
    culprit->second.cost.stall_cycles += cycles;
    victims.cost.stall_cycles -= cycles;
    victims.cost.misses -= line->metrics[Metric::l1d_conflict_misses];
    return true;
  });
}

}  // namespace

profile::Rule rule_of(CpuCause cause) {
  using enum profile::Rule;
  constexpr std::array kRules = {conflict_misses, strided_access, capacity_misses,
                                 tlb_misses,      false_sharing,  true_sharing};
  return kRules.at(static_cast<std::size_t>(cause));
}

bool is_many_small_blocks(const Line& line) {
  return line.space == profile::Space::heap && line.facts.array.bytes == 0;
}

bool threads_take_turns(const Diagnosis& diagnosis, const profile::Cpu& cpu) {
  const profile::CpuLineFacts& facts = diagnosis.line().facts;
  const double stride = std::abs(facts.stride), element = facts.element_bytes;
  return facts.partner.array == diagnosis.line().array && stride > element &&
         stride <= cpu.facts.threads * std::max(element, facts.array.element_bytes) &&
         facts.array.bytes >= stride * cpu.facts.line_bytes;
}

std::vector<Diagnosis> diagnose(const profile::Cpu& cpu) {
  const LineUse use(cpu);
  const double line_bytes = cpu.facts.line_bytes;
  // One finding for each array, but one for all the arrays that crowd each other, or that share a line.
  Groups groups;
  for (const Line& line : cpu.lines) {
    if (line.metrics[Metric::l1d_misses] == 0) continue;
    for (const CpuCause cause : {CpuCause::conflict, CpuCause::strided, CpuCause::capacity, CpuCause::tlb,
                                 CpuCause::false_sharing, CpuCause::true_sharing}) {
      const Cost cost = cost_of(cause, line, use.is_strided(line));
      if (cost.stall_cycles <= 0) continue;
      const bool between = cause == CpuCause::conflict && conflicts_between_arrays(line, line_bytes);
      const std::string name = between                            ? ""
                               : cause == CpuCause::false_sharing ? std::min(line.array, line.facts.partner.array)
                                                                  : line.array;
      Group& group = groups[{cause, between, name}];
      group.lines.emplace_back(cost.stall_cycles, &line);
      group.cost.stall_cycles += cost.stall_cycles;
      group.cost.misses += cost.misses;
    }
  }

  add_victims(groups);

  const double stalls = cpu.metrics[Metric::stall_cycles];
  const double time = stalls + cpu.metrics[Metric::loads] + cpu.metrics[Metric::stores];
  std::vector<Diagnosis> diagnoses;
  for (auto& [key, group] : groups) {
    const auto [cycles, misses] = group.cost;
    if (misses < kFewestMisses || cycles < kSmallestTimeShare * time || cycles < kSmallestStallShare * stalls) continue;
    std::ranges::stable_sort(group.lines, std::ranges::greater(), [](const auto& entry) { return entry.first; });
    Diagnosis& diagnosis =
        diagnoses.emplace_back(Diagnosis{std::get<0>(key), {}, cycles, cycles / time, std::get<1>(key)});
    for (const auto& [line_cycles, line] : group.lines) {
      if (line_cycles >= kSmallestStallShare * group.lines.front().first) diagnosis.lines.push_back(line);
    }
  }
  std::ranges::stable_sort(diagnoses, std::ranges::greater(), &Diagnosis::stall_cycles);
  return diagnoses;
}

}  // namespace stridescope::replay
