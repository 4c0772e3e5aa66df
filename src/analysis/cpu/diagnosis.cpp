#include "analysis/cpu/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace stridescope::replay {
namespace {

using Line = profile::CpuLine;
using profile::Metric;
using profile::Walk;

constexpr double kSmallestTimeShare = 0.01, kSmallestStallShare = 0.01;
constexpr double kFewestMisses = 500;
constexpr double kSmallestWalkShare = 0.03;  // Of misses. A stream walks once in 64 lines, which no fix avoids.

// A profile from before walks were recorded has one for each line.
std::vector<Walk> walks_of(const Line& line) {
  if (!line.facts.walks.empty()) return line.facts.walks;
  return {{.stride = line.facts.stride,
           .bytes_used = line.facts.bytes_used,
           .misses = line.metrics[Metric::l1d_misses],
           .conflict_misses = line.metrics[Metric::l1d_conflict_misses],
           .stall_share = 1}};
}

// Lines that step through an array alike may each use another part of what is fetched, as with a struct's fields.
class LineUse {
 public:
  explicit LineUse(const profile::Cpu& cpu) : line_bytes_(cpu.facts.line_bytes) {
    for (const Line& line : cpu.lines) {
      for (const Walk& walk : walks_of(line)) {
        auto& [used, fetched] = walks_[{line.array, walk.stride}];
        used += walk.bytes_used;
        fetched += walk.misses * line_bytes_;
      }
    }
  }

  bool is_strided(const Line& line, const Walk& walk) const {
    // Small blocks that were allocated one after another are evenly spaced, but they are no array.
    const bool steps = std::abs(walk.stride) >= line_bytes_ / 2 && !is_many_small_blocks(line);
    const auto [used, fetched] = walks_.at({line.array, walk.stride});
    return (steps || walk.column_of_rows) && used <= 0.4 * fetched;
  }

 private:
  double line_bytes_;
  std::map<std::pair<std::string_view, double>, std::pair<double, double>> walks_;
};

// How a line's stalls divide among its walks. Shares are of all its stalls.
struct Walks {
  double sparse = 0;   // Those that use little of each line.
  double strided = 0;  // The same, less those where conflicts are why the rest of each line goes unused.
  double crowded = 0, strided_misses = 0, crowded_misses = 0;
  Walk most_strided, most_crowded;
  bool causes_sharing = false;

  Walks(const Line& line, const LineUse& use, const profile::CpuFacts& device) {
    for (const Walk& walk : walks_of(line)) {
      if (walk.crowded_level != 0 && walk.conflict_misses < walk.misses / 2) {
        crowded += walk.stall_share * walk.crowded_share;
        crowded_misses += walk.misses;
        if (walk.stall_share > most_crowded.stall_share) most_crowded = walk;
      }
      if (!use.is_strided(line, walk)) continue;
      sparse += walk.stall_share;
      if (walk.misses - walk.conflict_misses < walk.conflict_misses / 4) continue;
      strided += walk.stall_share;
      strided_misses += walk.misses - walk.conflict_misses;
      if (walk.stall_share > most_strided.stall_share) most_strided = walk;
    }
    // Threads that each take some columns meet in every row, and swapping the loops parts them.
    const double element = std::max(line.facts.element_bytes, line.facts.array.element_bytes);
    causes_sharing = most_strided.column_of_rows ||
                     std::abs(most_strided.stride) > std::max(device.line_bytes, device.threads * element);
  }
};

struct Cost {
  double stall_cycles = 0, misses = 0;
};

Cost cost_of(CpuCause cause, const Line& line, const Walks& walks) {
  const profile::Metrics& metrics = line.metrics;
  const double far_misses = metrics[Metric::l1d_cold_misses] + metrics[Metric::l1d_capacity_misses];
  const double far_stalls = metrics[Metric::cold_stall_cycles] + metrics[Metric::capacity_stall_cycles] +
                            metrics[Metric::tlb_stall_cycles] * far_misses / metrics[Metric::l1d_misses];
  const double sharing_from_stride = walks.causes_sharing ? walks.strided : 0;
  switch (cause) {
    case CpuCause::conflict:
      return {metrics[Metric::conflict_stall_cycles] + walks.crowded * metrics[Metric::stall_cycles],
              metrics[Metric::l1d_conflict_misses] + walks.crowded_misses};
    case CpuCause::strided:
      return {walks.strided * far_stalls + sharing_from_stride * metrics[Metric::false_sharing_stall_cycles],
              walks.strided_misses};
    case CpuCause::capacity:
      // A prefetch is there to miss.
      if (line.facts.prefetches) return {};
      return {std::max(0.0, 1 - walks.sparse) * metrics[Metric::capacity_stall_cycles],
              metrics[Metric::l1d_capacity_misses]};
    case CpuCause::tlb:
      if (metrics[Metric::tlb_misses] < kSmallestWalkShare * metrics[Metric::l1d_misses]) return {};
      // Walking in order ends the page walks too.
      if (walks.strided >= 0.5) return {};
      return {metrics[Metric::tlb_stall_cycles], metrics[Metric::tlb_misses]};
    case CpuCause::false_sharing:
      return {(1 - sharing_from_stride) * metrics[Metric::false_sharing_stall_cycles],
              metrics[Metric::l1d_false_sharing_misses]};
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

SourceLine Diagnosis::where() const {
  const bool swaps_loops = cause == CpuCause::strided && !walks_structs(*this);
  return swaps_loops && walk.caller.line != 0 ? walk.caller : line().where;
}

bool walks_structs(const Diagnosis& diagnosis) {
  // Steps up to this long are taken for a struct's size, where no declaration says.
  constexpr double kLargestStruct = 256;
  const profile::ArrayFacts& array = diagnosis.line().facts.array;
  const double stride = std::abs(diagnosis.walk.stride);
  return !diagnosis.walk.column_of_rows && array.row_bytes == 0 &&
         (stride <= kLargestStruct || stride == array.element_bytes);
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
    const Walks walks(line, use, cpu.facts);
    for (const CpuCause cause : {CpuCause::conflict, CpuCause::strided, CpuCause::capacity, CpuCause::tlb,
                                 CpuCause::false_sharing, CpuCause::true_sharing}) {
      const Cost cost = cost_of(cause, line, walks);
      if (cost.stall_cycles <= 0) continue;
      const bool between =
          cause == CpuCause::conflict && walks.crowded == 0 && conflicts_between_arrays(line, line_bytes);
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
  const TimeModel model(cpu, false);
  std::vector<Diagnosis> diagnoses;
  for (auto& [key, group] : groups) {
    const auto [cycles, misses] = group.cost;
    if (misses < kFewestMisses || cycles < kSmallestStallShare * stalls || group.lines.empty()) continue;
    std::ranges::stable_sort(group.lines, std::ranges::greater(), [](const auto& entry) { return entry.first; });
    // The line that fetches comes before one that only loses what was fetched to another thread.
    if (std::get<0>(key) == CpuCause::strided) {
      std::ranges::stable_sort(group.lines, {}, [](const auto& entry) {
        return 2 * entry.second->metrics[Metric::l1d_coherence_misses] > entry.second->metrics[Metric::l1d_misses] &&
               entry.second->metrics[Metric::loads] == 0;
      });
    }
    Diagnosis diagnosis{.cause = std::get<0>(key), .stall_cycles = cycles, .between_arrays = std::get<1>(key)};
    double own_cycles = 0;
    for (const auto& [line_cycles, line] : group.lines) own_cycles += line_cycles;
    for (const auto& [line_cycles, line] : group.lines) {
      if (line_cycles >= kSmallestStallShare * group.lines.front().first) diagnosis.lines.push_back(line);
      diagnosis.stalls_by_loop[line->facts.loop].stalls += cycles * line_cycles / own_cycles;
    }
    diagnosis.time_share = model.share_saved(diagnosis.stalls_by_loop);
    const Walks walks(diagnosis.line(), use, cpu.facts);
    diagnosis.walk = diagnosis.cause == CpuCause::conflict ? walks.most_crowded : walks.most_strided;
    if (diagnosis.time_share >= kSmallestTimeShare) diagnoses.push_back(std::move(diagnosis));
  }
  std::ranges::stable_sort(diagnoses, std::ranges::greater(), &Diagnosis::stall_cycles);
  return diagnoses;
}

}  // namespace stridescope::replay
