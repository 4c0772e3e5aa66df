#include "analysis/gpu/cost/sampling/sweeps.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

namespace stridescope::analysis {
namespace {

using memory::GpuL2;

constexpr std::uint64_t kSteps = 1024;  // In which the ranges take turns.
constexpr std::size_t kFewestWorthThinning = 64, kMostPending = 1 << 16;
constexpr memory::SectorMask kWholeLine = 0xf;

std::uint64_t capacity_lines(const device::Gpu& gpu) { return gpu.l2.bytes / memory::kLineBytes; }

std::uint64_t lines_in(const Sweep& sweep) {
  std::uint64_t lines = 0;
  for (const SweptRange& range : sweep) lines += range.lines;
  return lines;
}

// The lines of all spans together, each counted once, less their gaps.
double distinct_lines(std::vector<SweptRange> ranges) {
  std::ranges::sort(ranges, {}, &SweptRange::first_line);
  double lines = 0;
  std::uint64_t end = 0;
  for (const SweptRange& range : ranges) {
    const std::uint64_t from = std::max<std::uint64_t>(end, range.first_line);
    end = std::max(end, std::uint64_t{range.first_line} + range.span);
    lines += static_cast<double>(end - from) * range.lines / range.span;
  }
  return lines;
}

class Sweeper {
 public:
  Sweeper(const Sweep& sweep, GpuL2& l2) : sweep_(sweep), l2_(l2), missed_(sweep.size()), far_(sweep.size()) {}

  // From one share of each range to another.
  void run(double from, double to) {
    const std::uint64_t steps = std::clamp<std::uint64_t>(lines_in(sweep_) / sweep_.size() / 8, 1, kSteps);
    for (std::uint64_t step = 0; step < steps; ++step) {
      const auto share = [&](std::uint64_t at) {
        return at == steps ? to : from + (to - from) * static_cast<double>(at) / static_cast<double>(steps);
      };
      for (std::size_t index = 0; index < sweep_.size(); ++index) {
        const SweptRange& range = sweep_[index];
        const auto end = static_cast<std::uint64_t>(share(step + 1) * range.lines);
        for (auto at = static_cast<std::uint64_t>(share(step) * range.lines); at < end; ++at)
          touch(index, range.first_line + (range.lines == range.span ? at : at * range.span / range.lines));
      }
    }
  }

  // The share `skipped` of each range was not swept, and would have missed.
  SweepResult result(double skipped) {
    SweepResult result;
    double written = 0;
    for (std::size_t index = 0; index < sweep_.size(); ++index) {
      const double lines = std::max(sweep_[index].lines, 1U);
      result.reads.push_back({std::min(missed_[index] / lines + skipped, 1.0), far_[index] / lines});
      if (sweep_[index].writes) written += lines * memory::kSectorsPerLine;
    }
    const auto written_back = static_cast<double>(l2_.take_written_back());
    result.written_back = written > 0 ? std::min(written_back / written + skipped, 1.0) : 0;
    return result;
  }

 private:
  void touch(std::size_t index, std::uint32_t line) {
    const SweptRange& range = sweep_[index];
    if (!range.reads && !range.writes) return l2_.install(line);
    // The side of L2 whose SM uses a line has nothing to do with the line's home.
    const auto sm = static_cast<std::uint8_t>(line / 8 * 0x9e3779b9U >> 31);
    GpuL2::Traffic traffic;
    if (range.reads) {
      const GpuL2::Source source = l2_.read({++group_, sm}, line, kWholeLine, traffic);
      missed_[index] += traffic.sectors_read != 0 ? 1 : 0;
      far_[index] += source == GpuL2::Source::far ? 1 : 0;
      if (range.is_shared) l2_.read({group_, static_cast<std::uint8_t>(sm ^ 1)}, line, kWholeLine, traffic);
    }
    if (range.writes) l2_.write(sm, line, kWholeLine, memory::kLineBytes, traffic);
  }

  const Sweep& sweep_;
  GpuL2& l2_;
  std::vector<double> missed_, far_;
  std::uint8_t group_ = 0;
};

// The share of a sweep that fills L2.
double filling_share(const device::Gpu& gpu, const Sweep& sweep) {
  return static_cast<double>(capacity_lines(gpu)) / static_cast<double>(std::max<std::uint64_t>(lines_in(sweep), 1));
}

}  // namespace

SweepResult sweep_l2(const device::Gpu& gpu, const Sweep& sweep, GpuL2& l2) {
  if (sweep.empty()) return {};
  // Only its start can find anything there, and only its end stays.
  const double edge = std::min(filling_share(gpu, sweep), 0.5);
  Sweeper sweeper(sweep, l2);
  sweeper.run(0, edge);
  sweeper.run(1 - edge, 1);
  return sweeper.result(1 - 2 * edge);
}

void PendingSweeps::add(Sweep sweep) {
  if (sweep.empty() || (!sweeps_.empty() && sweeps_.back() == sweep)) return;
  sweeps_.push_back(std::move(sweep));
  if (sweeps_.size() <= 2 * kept_ + kFewestWorthThinning) return;
  drop_what_leaves_no_trace();
  while (sweeps_.size() > kMostPending) apply_oldest();
  kept_ = sweeps_.size();
}

void PendingSweeps::apply() {
  drop_what_leaves_no_trace();
  while (!sweeps_.empty()) apply_oldest();
  kept_ = 0;
}

// A range leaves none if it is swept again later, or if the later ones fill L2 twice over.
void PendingSweeps::drop_what_leaves_no_trace() {
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool, bool>, std::uint32_t> most_lines_later;
  for (auto sweep = sweeps_.rbegin(); sweep != sweeps_.rend(); ++sweep) {
    std::erase_if(*sweep, [&](const SweptRange& range) {
      std::uint32_t& most = most_lines_later[{range.first_line, range.span, range.reads, range.writes}];
      const bool is_swept_again = most > range.lines / 2;
      if (!is_swept_again) most = range.lines;
      return is_swept_again;
    });
  }
  std::erase(sweeps_, Sweep());
  const auto is_displaced = [&](const auto& sweep) {
    std::vector<SweptRange> later;
    for (auto other = sweep + 1; other != sweeps_.end(); ++other)
      later.insert(later.end(), other->begin(), other->end());
    return distinct_lines(std::move(later)) >= 2 * static_cast<double>(capacity_lines(gpu_));
  };
  const auto all = std::views::iota(sweeps_.begin(), sweeps_.end());
  sweeps_.erase(sweeps_.begin(), sweeps_.begin() + (std::ranges::partition_point(all, is_displaced) - all.begin()));
}

void PendingSweeps::apply_oldest() {
  const Sweep& sweep = sweeps_.front();
  Sweeper(sweep, l2_).run(std::max(1 - filling_share(gpu_, sweep), 0.0), 1);
  l2_.take_written_back();  // Its own time covers what it displaced.
  sweeps_.pop_front();
}

}  // namespace stridescope::analysis
