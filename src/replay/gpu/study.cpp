#include "replay/gpu/study.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace stridescope::replay {
namespace {

// In warp instructions. A neighbour only has to show the start of its loops.
constexpr std::uint64_t kSurveyLength = 200'000, kNeighbourLength = 30'000;

analysis::SiteSet indirect_accesses(const MeasuredLaunch& measured, const analysis::Dataflow& flow) {
  const std::vector<engine::Site>& sites = measured.launch.kernel->sites;
  std::vector<std::uint32_t> loaded;
  for (const analysis::AccessCounters& access : measured.counters.accesses) {
    if (access.example.shape != memory::LanePattern::Shape::uniform)
      loaded.insert(loaded.end(), sites[access.site].writes.begin(), sites[access.site].writes.end());
  }
  const analysis::SiteSet derived = flow.uses_of(std::move(loaded), [](std::uint32_t) { return true; });
  analysis::SiteSet indirect(sites.size());
  for (const analysis::AccessCounters& access : measured.counters.accesses) {
    const std::vector<std::uint32_t>& reads = sites[access.site].reads;
    indirect[access.site] =
        !reads.empty() && std::ranges::any_of(flow.writers(reads.front()), [&](std::uint32_t writer) {
          return derived[writer] || analysis::touches_memory(sites[writer]);
        });
  }
  return indirect;
}

}  // namespace

Study::Study(EditEvaluator& launch_evaluator, const std::vector<Array>& launch_arrays)
    : evaluator(launch_evaluator),
      measured(evaluator.measured()),
      kernel(*measured.launch.kernel),
      arrays(launch_arrays),
      flow(kernel),
      loops(loops_of(measured.compiled, measured.counters, flow)),
      indirect(indirect_accesses(measured, flow)),
      site_ns_(kernel.sites.size()) {
  for (const analysis::SiteCost& cost : measured.price.sites) site_ns_[cost.site] += cost.duration_ns;
}

const Survey* Study::survey() {
  if (!std::exchange(has_surveyed_, true) && !measured.counters.accesses.empty()) {
    const Dim3 grid = measured.launch.grid;
    const auto requests = [](const analysis::AccessCounters& access) { return access[analysis::Count::requests]; };
    const std::uint32_t busiest = std::ranges::max_element(measured.counters.accesses, {}, requests)->site;
    surveyed_block_ = (std::uint64_t{(grid.z - 1) / 2} * grid.y + (grid.y - 1) / 2) * grid.x + (grid.x - 1) / 2;
    survey_ = evaluator.survey(surveyed_block_, kSurveyLength);
    // A grid may be larger than its data.
    if (survey_ && !survey_->saw(busiest) && std::exchange(surveyed_block_, 0) != 0)
      survey_ = evaluator.survey(0, kSurveyLength);
  }
  return survey_ ? &*survey_ : nullptr;
}

std::optional<Survey> Study::survey_of_neighbour(unsigned dimension) {
  const Dim3 grid = measured.launch.grid;
  const std::array<std::uint64_t, 3> sizes{grid.x, grid.y, grid.z}, steps{1, grid.x, std::uint64_t{grid.x} * grid.y};
  if (survey() == nullptr || sizes[dimension] == 1) return std::nullopt;
  return evaluator.survey(surveyed_block_ + steps[dimension], kNeighbourLength);
}

const LoopFacts* Study::innermost_loop_of(std::uint32_t site) const {
  const LoopFacts* found = nullptr;
  for (const LoopFacts& loop : loops) found = loop.holds(kernel.sites[site].basic_block) ? &loop : found;
  return found;
}

// The remainder of an unrolled loop may be too short to show a step, but moves as its other copies do.
std::optional<double> Study::element_step(std::uint32_t site) {
  if (survey() == nullptr) return std::nullopt;
  const auto own_step = [&](std::uint32_t index) -> std::optional<double> {
    const LoopFacts* loop = innermost_loop_of(index);
    const std::optional<std::int64_t> step = survey()->step_of(index);
    if (loop == nullptr || !step) return std::nullopt;
    return static_cast<double>(*step) / loop->unrolled;
  };
  if (const std::optional<double> step = own_step(site)) return step;
  const auto array = std::ranges::find_if(arrays, [&](const Array& some) { return some.sites[site]; });
  if (array == arrays.end()) return std::nullopt;
  for (const analysis::AccessCounters* other : array->accesses) {
    if (kernel.sites[other->site].location != kernel.sites[site].location) continue;
    if (const std::optional<double> step = own_step(other->site)) return step;
  }
  return std::nullopt;
}

bool Study::can_spread(const LoopFacts& loop) {
  return !loop.has_recurrence && !loop.synchronises && survey() != nullptr &&
         !passes_through_memory(loop, kernel, *survey());
}

std::vector<SourceLine> Study::lines_of(const analysis::SiteSet& sites) const {
  std::map<SourceLine, double> times;
  for (std::uint32_t site = 0; site < sites.size(); ++site) {
    if (sites[site] && measured.counters.basic_blocks[kernel.sites[site].basic_block].executions > 0)
      times[kernel.line_of(site)] += site_ns_[site];
  }
  std::vector<SourceLine> lines;
  lines.reserve(times.size());
  for (const auto& [line, time] : times) lines.push_back(line);
  std::ranges::stable_sort(lines, std::greater(), [&](const SourceLine& line) { return times[line]; });
  return lines;
}

profile::Change Study::change_on(profile::Rule rule, profile::ChangeDetails details,
                                 const analysis::SiteSet& sites) const {
  profile::Change change{.rule = rule, .details = std::move(details), .where = kernel.where};
  change.related = lines_of(sites);
  if (change.related.empty()) return change;
  change.where = change.related.front();
  change.related.erase(change.related.begin());
  return change;
}

bool cooperates(const engine::Kernel& kernel) {
  return std::ranges::any_of(kernel.sites, [](const engine::Site& site) {
    return site.space == engine::Space::shared || site.is(engine::SiteKind::barrier);
  });
}

}  // namespace stridescope::replay
