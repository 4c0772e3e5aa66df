#include "replay/cpu/patterns.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "memory/cpu/indexing.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

// Calls back with the distance from each access to the one before it by the same row and core.
void for_each_step(const CpuRun& run, const auto& visit) {
  struct Last {
    std::uint64_t address = 0;
    const Window* window = nullptr;
  };
  std::vector<std::vector<Last>> cores;
  for (const Window& window : run.windows) {
    for (const SampledAccess& access : window.accesses) {
      if (access.core >= cores.size()) cores.resize(access.core + 1, std::vector<Last>(run.rows.size()));
      const Last last = std::exchange(cores[access.core][access.row()], {access.address, &window});
      if (last.window == &window && last.address != access.address) {
        visit(access.row(), static_cast<std::int64_t>(access.address - last.address));
      }
    }
  }
}

// Only the bits of an address within its page are sure to choose its set, so a stride of 2^k lines within a page
// reaches a 2^k-th of the sets. Gives the level, from 2, that would otherwise hold a whole round of the walk, or 0.
int crowded_level(const profile::Walk& walk, double array_bytes, const memory::MissCounts& misses,
                  const device::Cpu& cpu) {
  constexpr double kUsable = 0.75, kSmallestShareMissing = 0.25;
  const auto stride = static_cast<std::uint64_t>(std::abs(walk.stride));
  for (unsigned level = 1; level < cpu.caches.size() && stride != 0; ++level) {
    const device::CacheLevel& cache = cpu.caches[level];
    const bool is_scattered = memory::PagePlacement(cpu).scattered();
    const double crowding = static_cast<double>(std::gcd(
                                stride, is_scattered ? std::min(cpu.pages.size, cache.way_size()) : cache.way_size())) /
                            cache.line;
    const double round = array_bytes / static_cast<double>(stride), room = kUsable * static_cast<double>(cache.lines());
    if (crowding > 1 && round <= room && round > room / crowding &&
        static_cast<double>(misses.lines_read(level)) > kSmallestShareMissing * walk.misses) {
      return static_cast<int>(level) + 1;
    }
  }
  return 0;
}

void add_walks(const CpuRun& run, const RowStrides& strides, profile::Cpu& cpu) {
  struct Total {
    memory::MissCounts misses;
    double bytes = 0, stalls = 0, far_stalls = 0;
  };
  std::map<std::tuple<std::uint32_t, double, SourceLine, bool>, Total> totals;
  for (std::size_t index = 1; index < run.rows.size(); ++index) {
    const CpuRow& row = run.rows[index];
    Total& total =
        totals[{row.line, strides[index].value_or(cpu.lines[row.line].facts.stride), row.caller, row.column_of_rows}];
    const memory::MissCounts::Stalls stalls = row.misses.stalls(run.device, row.parallelism);
    total.misses.add_scaled(row.misses, 1);
    total.bytes += static_cast<double>(row.bytes);
    total.stalls += stalls.total();
    total.far_stalls += stalls.far;
  }
  for (const auto& [key, total] : totals) {
    profile::CpuLine& line = cpu.lines[std::get<0>(key)];
    profile::Walk walk{std::get<1>(key),
                       std::get<2>(key),
                       std::get<3>(key),
                       total.bytes,
                       static_cast<double>(total.misses.total()),
                       static_cast<double>(total.misses.of(memory::Cause::conflict)),
                       std::min(1.0, total.stalls / std::max(1.0, line.metrics[profile::Metric::stall_cycles]))};
    walk.crowded_level = crowded_level(walk, line.facts.array.bytes, total.misses, run.device);
    if (walk.crowded_level != 0) walk.crowded_share = total.far_stalls / total.stalls;
    line.facts.walks.push_back(std::move(walk));
  }
}

}  // namespace

RowStrides strides_of_rows(const CpuRun& run) {
  // Boyer and Moore's vote finds the only step that can be a majority, and a second pass counts it.
  struct Vote {
    std::int64_t step = 0;
    std::uint64_t lead = 0, votes = 0, steps = 0;
  };
  std::vector<Vote> votes(run.rows.size());
  for_each_step(run, [&](std::uint32_t row, std::int64_t step) {
    Vote& vote = votes[row];
    if (vote.lead == 0) vote.step = step;
    vote.lead += vote.step == step ? 1 : -1;
  });
  for_each_step(run, [&](std::uint32_t row, std::int64_t step) {
    ++votes[row].steps;
    votes[row].votes += votes[row].step == step;
  });
  RowStrides strides(votes.size());
  for (std::size_t row = 0; row < votes.size(); ++row) {
    const Vote& vote = votes[row];
    if (vote.steps >= 2) strides[row] = 2 * vote.votes > vote.steps ? static_cast<double>(vote.step) : 0;
  }
  return strides;
}

// The row that misses most speaks for its line.
void add_strides(const CpuRun& run, const RowStrides& strides, profile::Cpu& cpu) {
  std::vector<std::int64_t> most_misses(cpu.lines.size(), -1);
  for (std::size_t index = 0; index < run.rows.size(); ++index) {
    const CpuRow& row = run.rows[index];
    const auto misses = static_cast<std::int64_t>(row.misses.total());
    if (!strides[index] || misses <= most_misses[row.line]) continue;
    most_misses[row.line] = misses;
    cpu.lines[row.line].facts.stride = *strides[index];
  }
  add_walks(run, strides, cpu);
}

std::vector<bool> rows_of(const Diagnosis& diagnosis, const CpuRun& run, const profile::Cpu& cpu) {
  std::vector<bool> lines(cpu.lines.size()), rows(run.rows.size());
  for (const profile::CpuLine* line : diagnosis.lines) lines[line - cpu.lines.data()] = true;
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = lines[run.rows[row].line];
  return rows;
}

std::vector<bool> rows_beside(const Diagnosis& diagnosis, const CpuRun& run, const profile::Cpu& cpu) {
  Diagnosis wider{diagnosis.cause};
  for (const profile::CpuLine& line : cpu.lines) {
    if (std::ranges::count(diagnosis.lines, line.where, &profile::Line::where) > 0) wider.lines.push_back(&line);
  }
  return rows_of(wider, run, cpu);
}

std::uint64_t common_jump(const CpuRun& run, const std::vector<bool>& rows) {
  const std::uint64_t line = run.device.l1().line;
  std::unordered_map<std::uint64_t, std::uint64_t> jumps;
  std::vector<std::uint64_t> last(run.objects.size());
  std::pair<std::uint64_t, std::uint64_t> best;
  for (const Window& window : run.windows) {
    for (const SampledAccess& access : window.accesses) {
      if (!rows[access.row()] || access.object == 0) continue;
      const std::uint64_t before = std::exchange(last[access.object], access.address);
      const std::uint64_t jump =
          (std::max(before, access.address) - std::min(before, access.address) + line / 2) / line * line;
      if (before != 0 && jump > 2 * line && jumps.size() < 4096) best = std::max(best, {++jumps[jump], jump});
    }
  }
  return best.second;
}

std::vector<double> lines_per_set(const CpuRun& run, const std::vector<bool>& rows, const Remap& remap) {
  const device::CacheLevel& cache = run.device.l1();
  const auto in_rows = [&](const SampledAccess& access) { return rows[access.row()]; };
  const auto busiest = std::ranges::max_element(
      run.windows, {}, [&](const Window& window) { return std::ranges::count_if(window.accesses, in_rows); });
  if (busiest == run.windows.end()) return {};

  // A round ends when the walk comes back to a line that it had left.
  std::vector<std::uint64_t> lines, moved;
  for (const SampledAccess& access : busiest->accesses) {
    if (!in_rows(access)) continue;
    const std::uint64_t line = access.address / cache.line;
    if (std::ranges::find(lines, line) != lines.end()) {
      if (line == lines.front() && lines.size() > cache.ways) break;
      continue;
    }
    if (lines.size() == cache.lines()) break;
    lines.push_back(line);
    moved.push_back((remap ? remap(busiest - run.windows.begin(), access) : access.address) / cache.line);
  }
  if (lines.empty()) return {};
  const memory::PagePlacement placement(run.device);
  const memory::SetIndex set_of(cache.sets());
  std::vector<double> sets(cache.sets());
  for (const std::uint64_t line : moved) ++sets[set_of(placement.physical(line))];
  return sets;
}

}  // namespace stridescope::replay
