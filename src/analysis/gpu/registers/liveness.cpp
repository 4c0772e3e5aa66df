#include "analysis/gpu/registers/liveness.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace stridescope::analysis {
namespace {

using Steps = std::vector<std::uint32_t>;

class Ranges {
 public:
  explicit Ranges(const ValueFlow& flow)
      : reads(flow.values.size()),
        writes(flow.values.size()),
        flow_(flow),
        before_(flow.steps.size()),
        marks_(flow.steps.size()) {
    for (std::uint32_t step = 0; step < flow.steps.size(); ++step) {
      for (const std::uint32_t next : flow.steps[step].next) before_[next].push_back(step);
      for (const std::uint32_t value : flow.steps[step].reads) reads[value].push_back(step);
      for (const std::uint32_t value : flow.steps[step].writes) writes[value].push_back(step);
    }
  }

  // The steps at whose start the value is live. Nothing is live before its first write, even if that is to a part.
  Steps of(std::uint32_t value) {
    if (writes[value].empty() || flow_.values[value].registers == 0) return {};
    Steps live;
    ++mark_;
    const auto add = [&](std::uint32_t step) {
      if (step > writes[value].front() && std::exchange(marks_[step], mark_) != mark_) live.push_back(step);
    };
    std::ranges::for_each(reads[value], add);
    for (std::size_t i = 0; i < live.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      for (const std::uint32_t step : before_[live[i]]) {
        if (!std::ranges::binary_search(writes[value], step)) add(step);
      }
    }
    return live;
  }

  std::vector<Steps> reads, writes;  // By value.

 private:
  const ValueFlow& flow_;
  std::vector<Steps> before_;
  std::vector<std::uint32_t> marks_;
  std::uint32_t mark_ = 0;
};

}  // namespace

profile::RegisterUse live_registers(const ValueFlow& flow) {
  if (flow.steps.empty()) return {};
  Ranges ranges(flow);
  std::vector<profile::LineRegisters> counts;
  for (const ValueFlow::Step& step : flow.steps) counts.push_back({step.where});
  for (std::uint32_t value = 0; value < flow.values.size(); ++value) {
    for (const std::uint32_t step : ranges.of(value)) counts[step].live += flow.values[value].registers;
  }
  const auto peak =
      static_cast<std::uint32_t>(std::ranges::max_element(counts, {}, &profile::LineRegisters::live) - counts.begin());
  std::vector<profile::HeldValue> held;
  for (std::uint32_t value = 0; value < flow.values.size(); ++value) {
    if (std::ranges::count(ranges.of(value), peak) == 0) continue;
    const std::uint32_t made = *(std::ranges::lower_bound(ranges.writes[value], peak) - 1);
    held.push_back({flow.values[value].name, flow.steps[made].where, flow.steps[ranges.reads[value].back()].where,
                    static_cast<double>(flow.values[value].registers)});
  }
  profile::RegisterUse use = summarise(counts, peak, held);
  use.is_estimate = true;
  return use;
}

profile::RegisterUse summarise(std::span<const profile::LineRegisters> counts, std::size_t peak,
                               std::span<const profile::HeldValue> held) {
  profile::RegisterUse use{.peak = counts[peak].live, .peak_line = counts[peak].where};
  std::map<SourceLine, double> lines;
  for (const auto& [where, live] : counts) {
    if (where.line != 0) lines[where] = std::max(lines[where], live);
  }
  for (const auto& [where, live] : lines) use.lines.push_back({where, live});
  for (const profile::HeldValue& value : held) {
    const auto same = std::ranges::find_if(
        use.held, [&](const auto& other) { return other.name == value.name && other.made == value.made; });
    if (same == use.held.end()) {
      use.held.push_back(value);
    } else {
      same->registers += value.registers;
      same->last_use = std::max(same->last_use, value.last_use);
    }
  }
  std::ranges::stable_sort(use.held, std::ranges::greater(), &profile::HeldValue::registers);
  return use;
}

}  // namespace stridescope::analysis
