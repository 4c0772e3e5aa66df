#include "replay/cpu/patterns.hpp"

#include <algorithm>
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
