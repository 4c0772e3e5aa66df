#include "replay/gpu/restate/work.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "memory/gpu/coalescer.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::Step;
using analysis::Unit;
using memory::kLineBytes;
using memory::kSectorBytes;

constexpr std::uint8_t kArithmeticStall = 4;

void scale(AccessCounters& access, Count first, Count last, double factor) {
  for (auto i = static_cast<std::size_t>(first); i <= static_cast<std::size_t>(last); ++i) access.counts[i] *= factor;
}

// Fewer requests that move the same data are each likelier to miss.
void bound_misses(AccessCounters& access) {
  const double most = access[Count::requests];
  for (const Count count :
       {Count::waiting_requests, Count::missed_requests, Count::dram_requests, Count::far_requests}) {
    access[count] = std::min(access[count], most);
  }
}

}  // namespace

RequestShape request_shape(double lanes, double group, double stride, double width) {
  const double groups = std::max(lanes / group, 1.0), span = (std::min(group, lanes) - 1) * stride + width;
  const double sectors = std::min(groups * std::ceil(span / kSectorBytes), lanes);
  const double lines = std::min(groups * std::ceil(span / kLineBytes), lanes);
  return {lanes, sectors, lines, std::max(lines, std::ceil(lanes * width / kLineBytes))};
}

void scale_requests(AccessCounters& access, double factor) {
  scale(access, Count::requests, Count::wavefronts_combined, factor);
  bound_misses(access);
}

void scale_l2_traffic(AccessCounters& access, double factor) {
  const double from_dram = access[Count::dram_requests];
  scale(access, Count::waiting_requests, Count::hot_line_passes, factor);
  access[Count::dram_requests] = std::min(from_dram, access[Count::missed_requests]);
  bound_misses(access);
}

void scale_dram_traffic(AccessCounters& access, double factor) {
  scale(access, Count::dram_read_bytes, Count::dram_activations, factor);
  access[Count::dram_requests] *= factor;
}

void reshape(AccessCounters& access, double requests, const RequestShape& shape) {
  const double sectors = requests * shape.sectors, lines = requests * shape.lines;
  const bool loads = access.kind == engine::AccessKind::load;
  const double passed_on = loads ? std::min(access[Count::l2_sectors], sectors) : sectors;
  const double missing = passed_on / std::max(sectors, 1.0);
  const double far = access[Count::far_requests] / std::max(access[Count::missed_requests], 1.0);
  const double waiting = access[Count::waiting_requests] / std::max(access[Count::requests], 1.0);
  const double covered = std::min(shape.lanes * access.width / (shape.sectors * kSectorBytes), 1.0);
  access[Count::requests] = requests;
  access[Count::lanes] = requests * shape.lanes;
  access[Count::sectors] = sectors;
  access[Count::ideal] = sectors * covered;
  access[Count::lines] = lines;
  access[Count::wavefronts] = requests * shape.wavefronts;
  access[Count::l2_sectors] = passed_on;
  access[Count::l2_requests] = lines * missing;
  access[Count::partial_sectors] = loads || covered == 1 ? 0 : passed_on;
  const double in_dram = access[Count::dram_read_bytes] + access[Count::dram_write_bytes];
  access[Count::dram_activations] = std::min(access[Count::dram_activations], in_dram / kLineBytes);
  if (access.kind == engine::AccessKind::store) return;
  access[Count::missed_requests] = requests * missing;
  access[Count::waiting_requests] = requests * std::max(missing, std::min(waiting, 1.0));
  const double from_dram = std::min(access[Count::dram_read_bytes] / std::max(passed_on * kSectorBytes, 1.0), 1.0);
  access[Count::dram_requests] = requests * missing * from_dram;
  access[Count::far_requests] = requests * missing * std::min(far, 1 - from_dram);
}

Work::Work(const analysis::CompiledKernel& compiled, const analysis::LaunchShape& launch_shape,
           analysis::Counters launch_counters)
    : shape(launch_shape),
      resources(compiled.resources),
      counters(std::move(launch_counters)),
      kernel_(compiled.kernel),
      schedule_(*compiled.schedule) {}

analysis::CompiledKernel Work::compiled() const {
  return {&kernel(), resources, std::shared_ptr<const analysis::Schedule>(std::shared_ptr<void>(), &schedule_)};
}

std::span<AccessCounters> Work::accesses_of(std::uint32_t site) {
  const auto found = std::ranges::equal_range(counters.accesses, site, {}, &AccessCounters::site);
  return {found.begin(), found.end()};
}

std::vector<double> Work::step_executions() const {
  const std::vector<double> of_runs = analysis::run_executions(schedule_, counters);
  std::vector<double> executions;
  executions.reserve(schedule_.steps.size());
  for (std::size_t step = 0; step < schedule_.steps.size(); ++step)
    executions.push_back(of_runs[schedule_.run_of_step[step]] * schedule_.steps[step].copies);
  return executions;
}

void Work::scale_blocks(const std::function<bool(std::uint32_t)>& chosen, double factor) {
  for (std::uint32_t index = 0; index < counters.basic_blocks.size(); ++index) {
    analysis::BasicBlockCounters& block = counters.basic_blocks[index];
    if (chosen(index)) block = {block.executions * factor, block.lanes * factor, block.divergent * factor};
  }
  for (AccessCounters& access : counters.accesses) {
    if (chosen(kernel().sites[access.site].basic_block))
      scale(access, Count::requests, Count::wavefronts_combined, factor);
  }
}

void Work::repeat_sites(const std::function<double(std::uint32_t)>& factor) {
  for (Step& step : schedule_.steps) step.copies *= static_cast<float>(factor(step.site));
  for (AccessCounters& access : counters.accesses) scale_requests(access, factor(access.site));
}

void Work::unroll(const LoopFacts& loop, double factor) {
  scale_blocks([&](std::uint32_t block) { return loop.holds(block); }, 1 / factor);
  repeat_sites([&](std::uint32_t index) {
    const engine::Site& site = kernel().sites[index];
    return loop.holds(site.basic_block) && (schedule_.sites[index].on_data || analysis::touches_memory(site)) ? factor
                                                                                                              : 1;
  });
}

void Work::hoist_loads(const LoopFacts& loop, const analysis::Dataflow& flow) {
  const auto inside = [&](std::uint32_t site) {
    return site < kernel_->sites.size() && loop.holds(kernel_->sites[site].basic_block);
  };
  std::vector<std::uint32_t> loaded;
  for (const Step& step : schedule_.steps) {
    if (step.unit != Unit::access || step.stores || step.copies == 0 || !inside(step.site)) continue;
    const std::vector<std::uint32_t>& results = kernel_->sites[step.site].writes;
    loaded.insert(loaded.end(), results.begin(), results.end());
  }
  const analysis::SiteSet indirect = flow.uses_of(std::move(loaded), inside);
  // The direct loads come first, then those whose addresses were loaded, then the rest.
  constexpr unsigned kRest = 2;
  const auto round_of = [&](const Step& step) {
    const bool is_load = step.unit == Unit::access && step.copies > 0 && inside(step.site) &&
                         kernel_->sites[step.site].access == engine::AccessKind::load;
    return is_load ? (indirect[step.site] ? 1U : 0U) : kRest;
  };
  for (const analysis::MachineBlock& run : schedule_.runs) {
    const std::span steps = std::span(schedule_.steps).subspan(run.first_step, run.end_step - run.first_step);
    std::ranges::stable_sort(steps, {}, round_of);
    for (std::size_t i = 0; i < steps.size() && round_of(steps[i]) != kRest; ++i) {
      const unsigned round = round_of(steps[i]);
      steps[i].result_scoreboard = static_cast<std::uint8_t>(kFirstFreeScoreboard + round);
      steps[i].waits = round == 0 ? 0 : 1U << kFirstFreeScoreboard;
      if (i + 1 < steps.size() && round_of(steps[i + 1]) == kRest) steps[i + 1].waits |= 3U << kFirstFreeScoreboard;
    }
  }
  index_steps();
}

std::uint32_t Work::add_site(std::uint32_t like) {
  if (!own_kernel_) own_kernel_ = std::make_shared<engine::Kernel>(*kernel_);
  const engine::Site site = own_kernel_->sites[like];
  own_kernel_->sites.push_back(site);
  schedule_.sites.emplace_back();
  return static_cast<std::uint32_t>(own_kernel_->sites.size() - 1);
}

void Work::add_steps(const std::function<bool(std::uint32_t)>& chosen, std::vector<Step> added) {
  const std::vector<double> executions = analysis::run_executions(schedule_, counters);
  std::map<std::uint32_t, double> weights;  // By run.
  for (std::size_t step = 0; step < schedule_.steps.size(); ++step) {
    const std::uint32_t run = schedule_.run_of_step[step];
    if (chosen(schedule_.steps[step].site) && executions[run] > 0) weights[run] += executions[run];
  }
  if (weights.empty()) return;
  const std::uint32_t run =
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
  for (Step& step : added) step.copies /= static_cast<float>(executions[run]);
  const auto count = static_cast<std::uint32_t>(added.size());
  schedule_.steps.insert(schedule_.steps.begin() + schedule_.runs[run].first_step, added.begin(), added.end());
  for (std::size_t later = run; later < schedule_.runs.size(); ++later) {
    schedule_.runs[later].first_step += later > run ? count : 0;
    schedule_.runs[later].end_step += count;
  }
  index_steps();
}

void Work::add_reduction(const std::function<bool(std::uint32_t)>& chosen, double times, unsigned values,
                         std::uint32_t threads) {
  const auto beside = std::ranges::find_if(schedule_.steps, chosen, &Step::site);
  if (beside == schedule_.steps.end() || values == 0) return;
  const std::uint32_t site = add_site(beside->site), width = kernel().warp_width;
  constexpr std::uint8_t kScoreboard = kFirstFreeScoreboard + 2;
  const auto total = static_cast<float>(times);
  std::vector<Step> added;
  const auto add_rounds = [&](std::uint32_t lanes) {
    for (std::uint32_t left = lanes; left > 1; left /= 2) {
      added.insert(added.end(), values,
                   {.site = site,
                    .pipe = device::Pipe::memory,
                    .unit = Unit::shuffle,
                    .result_scoreboard = kScoreboard,
                    .copies = total});
      added.insert(added.end(), values,
                   {.site = site,
                    .pipe = device::Pipe::fp32,
                    .stall = kArithmeticStall,
                    .waits = 1U << kScoreboard,
                    .copies = total});
    }
  };
  add_rounds(std::min(threads, width));
  if (threads > width) {
    added.push_back({.site = site, .pipe = device::Pipe::constant, .unit = Unit::barrier, .copies = total});
    add_rounds(threads / width);
  }
  add_steps(chosen, std::move(added));
}

void Work::index_steps() {
  schedule_.run_of_step.clear();
  for (analysis::SiteCode& site : schedule_.sites) site.accesses.clear();
  analysis::index_steps(schedule_);
}

}  // namespace stridescope::replay
