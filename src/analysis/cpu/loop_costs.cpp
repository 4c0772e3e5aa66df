#include "analysis/cpu/loop_costs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace stridescope::cpu {
namespace {

using profile::Metric;
using profile::VectorObstacle;

// Loops and branches below this share are left out, or a large program's profile would list thousands.
constexpr double kSmallestShareListed = 1e-4;
// Compilers keep at least this many vectors of partial sums.
constexpr double kPartialSums = 2;

VectorObstacle obstacle_of(const PointRecord& record) {
  switch (record.obstacle) {
    case Obstacle::none: return VectorObstacle::none;
    case Obstacle::float_order: return VectorObstacle::float_order;
    case Obstacle::aliasing: return VectorObstacle::aliasing;
    case Obstacle::math_errno: return VectorObstacle::math_errno;
    case Obstacle::not_attempted: return VectorObstacle::not_attempted;
    default: return VectorObstacle::other;
  }
}

}  // namespace

LoopCosts::LoopCosts(const Interpreter& interpreter, const device::Cpu& device)
    : interpreter_(interpreter), sites_(interpreter.sites()), device_(device), points_(sites_.points().size()) {
  count_turns();
  for (const SiteCounters& row : interpreter.ledger().rows()) {
    Point& point = points_[sites_.point_of(row.site)];
    point.misses += static_cast<double>(row.misses.total());
    point.far_misses += static_cast<double>(row.misses.lines_read(1));
  }
  for (const auto& [key, counts] : interpreter.branches()) {
    Point& point = points_[sites_.point_of(key.site)];
    point.branch_misses = point.own_branch_misses +=
        interpreter.extrapolation().estimate(sites_.counter_of(key.site), counts.missed);
  }
  // A loop comes after the one around it.
  for (std::size_t number = points_.size(); number-- > 0;) {
    const Sites::Point& described = sites_.points()[number];
    Point& point = points_[number];
    point.instructions += point.turns * described.record->instructions;
    if (described.parent == PointRecord::kNoParent) continue;
    for (const auto figure : {&Point::instructions, &Point::misses, &Point::far_misses, &Point::branch_misses})
      points_[described.parent].*figure += point.*figure;
  }
}

// Points that share a counter divide its work as they do the accesses that the model saw.
void LoopCosts::count_turns() {
  std::vector<double> accesses(points_.size()), accesses_of_counter(kCounters), sharers(kCounters);
  for (const SiteCounters& row : interpreter_.ledger().rows()) {
    accesses[sites_.point_of(row.site)] += static_cast<double>(row.accesses);
    accesses_of_counter[sites_.counter_of(row.site)] += static_cast<double>(row.accesses);
  }
  for (std::size_t number = 1; number < points_.size(); ++number) ++sharers[sites_.points()[number].counter];
  for (std::size_t number = 1; number < points_.size(); ++number) {
    const Sites::Point& point = sites_.points()[number];
    const double all = accesses_of_counter[point.counter];
    const double share = all > 0 ? accesses[number] / all : 1 / sharers[point.counter];
    points_[number].turns = std::max(0.0, share * interpreter_.extrapolation().total_work(point.counter)) /
                            std::max(point.record->work, 1U);
  }
}

// Misses overlap if they fit in the core's window of instructions together, with no mispredicted branch between them.
memory::Parallelism LoopCosts::parallelism_of(const SiteCounters& row) const {
  const SiteTraits traits = sites_[row.site].traits;
  if (sites_.is_chained(row.site, row.caller)) return {1, 1};
  if (traits.prefetch || traits.copies) return {};
  const Point& point = points_[sites_.point_of(row.site)];
  const double windows = point.instructions / device_.core.window + point.branch_misses;
  if (windows <= 0) return {};
  return {std::max(1.0, point.misses / windows), std::max(1.0, point.far_misses / windows)};
}

// A copy, or the place after a call, belongs to the code around it.
SourceLine LoopCosts::place_of(std::uint32_t number) const {
  const Sites::Point& point = sites_.points()[number];
  if (point.record->line == 0 && point.parent != PointRecord::kNoParent) return place_of(point.parent);
  return {std::string(point.file), static_cast<int>(point.record->line)};
}

SourceLine LoopCosts::loop_of(std::uint32_t site) const { return place_of(sites_.point_of(site)); }

void LoopCosts::add_loops(profile::Cpu& cpu) const {
  struct Copies {
    profile::CpuLoop loop;
    std::set<std::uint32_t> parents;
    double most_cycles = 0;
  };
  std::map<SourceLine, Copies> loops;
  for (std::uint32_t number = 1; number < points_.size(); ++number) {
    const Sites::Point& described = sites_.points()[number];
    const PointRecord& record = *described.record;
    const double turns = points_[number].turns;
    if (turns == 0) continue;
    auto& [loop, parents, most_cycles] = loops[place_of(number)];
    // Each turn takes a branch, and a core takes one in a cycle.
    const double issue = std::max(1.0, record.instructions / device_.core.width), chain = record.chain_cycles;
    const double cycles = turns * std::max(issue, chain);
    loop.compute_cycles += cycles;
    loop.chain_cycles += turns * chain;
    loop.vector_cycles += turns * std::max(issue, chain / kPartialSums) / std::max<double>(record.lanes, 1);
    loop.branch_miss_cycles += points_[number].own_branch_misses * device_.core.branch_miss_latency;
    if (record.line == 0) continue;
    loop.turns += turns;
    const bool is_entered =
        described.parent != PointRecord::kNoParent && place_of(described.parent) != place_of(number);
    if (is_entered && parents.insert(described.parent).second)
      loop.entries += std::max(1.0, points_[described.parent].turns);
    if (cycles <= most_cycles) continue;
    most_cycles = cycles;
    loop.last_line = static_cast<int>(record.last_line);
    loop.function = described.function;
    loop.vectorized = record.vectorized;
    loop.obstacle = obstacle_of(record);
    loop.reason = described.reason;
  }
  for (const profile::CpuLine& line : cpu.lines)
    loops[line.facts.loop].loop.stall_cycles += line.metrics[Metric::stall_cycles];

  for (const auto& [where, copies] : loops)
    cpu.metrics.add(Metric::compute_cycles, std::round(copies.loop.compute_cycles));
  const double all_cycles = cpu.metrics[Metric::compute_cycles] + cpu.metrics[Metric::stall_cycles];
  for (auto& [where, copies] : loops) {
    profile::CpuLoop& loop = copies.loop;
    loop.where = where;
    if (loop.compute_cycles + loop.stall_cycles >= kSmallestShareListed * all_cycles)
      cpu.time.loops.push_back(std::move(loop));
  }
}

void LoopCosts::add_branches(profile::Cpu& cpu) const {
  std::map<SourceLine, std::pair<profile::CpuBranch, double>> lines;
  double all_misses = 0;
  for (const auto& [key, counts] : interpreter_.branches()) {
    const auto estimate = [&, counter = sites_.counter_of(key.site)](const SampledCount& count) {
      return std::round(interpreter_.extrapolation().estimate(counter, count));
    };
    auto& [branch, most_misses] = lines[sites_.where(key.site, key.caller)];
    const double misses = estimate(counts.missed);
    branch.executions += estimate(counts.executions);
    branch.misses += misses;
    all_misses += misses;
    if (misses <= most_misses) continue;
    most_misses = misses;
    branch.loop = loop_of(key.site);
    branch.has_short_arms = sites_[key.site].traits.has_short_arms && sites_[key.site].library_file == 0;
  }
  cpu.metrics.set(Metric::branch_misses, all_misses);
  for (auto& [where, entry] : lines) {
    entry.first.where = where;
    if (entry.first.misses > kSmallestShareListed * all_misses) cpu.time.branches.push_back(std::move(entry.first));
  }
}

void LoopCosts::add_to(profile::Cpu& cpu) const {
  add_loops(cpu);
  add_branches(cpu);
}

}  // namespace stridescope::cpu
