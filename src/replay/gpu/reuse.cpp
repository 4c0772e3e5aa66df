// Loading an element once for several results. Threads that load the same addresses lie along some axis. A thread that
// takes the work of several of them keeps each such element in a register, and a block can stage its part of an array
// in shared memory.
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "analysis/gpu/cost/floor.hpp"
#include "memory/gpu/coalescer.hpp"
#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::SiteSet;
using analysis::Step;
using engine::AccessKind;
using engine::Space;

constexpr double kLeastReuse = 2, kLeastReuseInATile = 4;
constexpr double kLeastSharedLoads = 0.2;  // Of the passes of all loads, along one axis.
constexpr double kWorthMoreResults = 0.8;  // A larger tile is more work to write, so it must take this much less time.
// The price is that of code that does not exist yet, so it has to promise more than most fixes.
constexpr double kWorthTiling = 0.75;
constexpr double kTileDepth = 32;  // Trips of the loop between two fills.
constexpr std::uint32_t kSmallestBlock = 64, kUsualBlock = 256;

struct Direction {
  profile::ReuseAxis axis;
  std::vector<double> shared;  // By site.
  bool in_block() const { return axis.axis <= profile::Axis::threads_apart; }
};

struct Plan {
  std::vector<Direction> directions;
  std::uint32_t shrink = 1;  // The block has this many times fewer threads. For the rest, blocks merge.
  std::vector<std::pair<const Array*, double>> tiles;  // With how often the block loads each element.

  double results() const {
    double product = 1;
    for (const Direction& direction : directions) product *= direction.axis.results;
    return product;
  }
  // The loads that a thread makes in place of one.
  double copies(std::uint32_t site) const {
    double product = 1;
    for (const Direction& direction : directions)
      product *= 1 + (direction.axis.results - 1) * (1 - direction.shared[site]);
    return product;
  }
  // What is left of a load's traffic from L2 when blocks merge.
  double traffic(std::uint32_t site) const {
    return results() > 1 ? std::pow(copies(site) / results(), 1 - std::log(shrink) / std::log(results())) : 1;
  }
};

bool is_data_load(const AccessCounters& access) {
  return access.kind == AccessKind::load && (access.space == Space::global || access.space == Space::shared);
}

double bytes_of(const Array& array, bool loaded) {
  double bytes = 0;
  for (const AccessCounters* access : array.accesses)
    bytes += (access->kind == AccessKind::load) == loaded ? (*access)[Count::lanes] * access->width : 0;
  return bytes;
}

double loads_per_element(const MeasuredLaunch& measured, const Array& array) {
  if (array.space == Space::shared) return bytes_of(array, true) / std::max(bytes_of(array, false), 1.0);
  if (array.space != Space::global) return 0;
  const double distinct =
      analysis::distinct_bytes(analysis::accesses_to(measured.counters, array.allocation, AccessKind::load));
  return distinct > 0 ? bytes_of(array, true) / distinct : 0;
}

profile::ReuseAxis axis_at(std::uint32_t distance, Dim3 block) {
  using profile::Axis;
  const Axis axis = distance == 1 && block.x > 1    ? Axis::x
                    : distance == block.x * block.y ? Axis::z
                    : distance == block.x           ? Axis::y
                                                    : Axis::threads_apart;
  return {axis, static_cast<double>(distance)};
}

// Up to two, the one along which most loads are shared first.
std::vector<Direction> find_directions(Study& study, const Survey& survey) {
  const Dim3 block = study.measured.launch.block;
  const std::size_t sites = study.kernel.sites.size();
  std::vector<double> passes(sites);
  double all = 0;
  for (const AccessCounters& access : study.measured.counters.accesses) {
    if (!is_data_load(access)) continue;
    passes[access.site] += access[Count::requests] + access[Count::wavefronts];
    all += access[Count::requests] + access[Count::wavefronts];
  }
  std::vector<Direction> options, chosen;
  std::set<std::uint32_t> distances{block.x, block.x * block.y};
  for (std::uint32_t distance = 1; distance < block.x; distance *= 2) distances.insert(distance);
  for (const std::uint32_t distance : distances) {
    if (2 * distance <= survey.threads())
      options.push_back({axis_at(distance, block), shared_loads(survey, survey, distance, sites)});
  }
  const auto choose = [&] {
    // Threads that follow their data share an address only by chance.
    for (std::size_t site = 0; site < sites; ++site) {
      for (Direction& option : options) option.shared[site] *= study.indirect[site] ? 0 : 1;
    }
    const Direction* best = nullptr;
    double most = kLeastSharedLoads * all;
    for (const Direction& option : options) {
      double saved = 0;
      for (std::size_t site = 0; site < sites; ++site) saved += passes[site] * option.shared[site];
      // Of axes that do equally well, the nearest is the true one.
      if (saved > most * (best != nullptr ? 1.05 : 1)) best = &option, most = saved;
    }
    if (best == nullptr) return false;
    // Whatever shares the same loads lies along the same axis.
    for (std::size_t site = 0; site < sites; ++site) passes[site] *= best->shared[site] > 0.5 ? 0 : 1;
    chosen.push_back(*best);
    return true;
  };
  while (chosen.size() < 2 && choose()) {
  }
  options.clear();
  for (unsigned dimension = 0; chosen.size() < 2 && dimension < 3; ++dimension) {
    if (const std::optional<Survey> other = study.survey_of_neighbour(dimension)) {
      const auto axis = static_cast<profile::Axis>(static_cast<unsigned>(profile::Axis::block_x) + dimension);
      options.push_back({{axis}, shared_loads(survey, *other, 0, sites)});
    }
  }
  while (chosen.size() < 2 && choose()) {
  }
  return chosen;
}

// The arrays that a loop walks along in global memory, and of which the block loads each element several times.
std::vector<std::pair<const Array*, double>> find_tiles(Study& study, const Survey& survey) {
  std::vector<std::pair<const Array*, double>> tiles;
  for (const Array& array : study.arrays) {
    if (array.space != Space::global || !array.only(AccessKind::load)) continue;
    const AccessCounters& busiest =
        *std::ranges::max(array.accesses, {}, [](const auto* access) { return (*access)[Count::requests]; });
    const LoopFacts* loop = study.innermost_loop_of(busiest.site);
    if (loop == nullptr || loop->synchronises || loop->trips * loop->unrolled < kTileDepth ||
        study.element_step(busiest.site).value_or(0) == 0)
      continue;
    if (const double reuse = survey.loads_per_address(array.sites); reuse >= kLeastReuseInATile)
      tiles.emplace_back(&array, reuse);
  }
  return tiles;
}

// Sums an array's loads up as one fill of the tile, and returns that.
AccessCounters fill_of(Work& work, const Array& array, double reuse, double traffic) {
  AccessCounters fill = *array.accesses.front();
  fill.counts = {};
  for (const AccessCounters* access : array.accesses) {
    for (std::size_t i = 0; i < analysis::kCounts; ++i) fill.counts[i] += access->counts[i];
  }
  const double lanes = work.kernel().warp_width;
  fill.site = work.add_site(fill.site);
  reshape(fill, fill[Count::lanes] / reuse * traffic / lanes, request_shape(lanes, lanes, fill.width, fill.width));
  return fill;
}

void move_into_tile(Work& work, AccessCounters& access) {
  // ptxas merges four trips' loads of an element that the lanes share, and that takes two passes.
  const bool is_broadcast = access[Count::ideal] <= access[Count::requests];
  const double words = std::max(access.width / 4.0, 1.0), merged = is_broadcast ? std::min(words / 4, 1.0) : 1;
  const double requests = access[Count::requests];
  access.space = Space::shared;
  access.counts = {};
  access[Count::requests] = requests * merged;
  access[Count::wavefronts] = access[Count::ideal] = requests * words * (is_broadcast ? 0.5 : 1);
  for (const std::uint32_t step : work.schedule().sites[access.site].accesses) {
    // Merged loads are all waited for.
    work.steps()[step].copies = std::max(work.steps()[step].copies * static_cast<float>(merged), 1.0F);
  }
}

void stage_tiles(Work& work, const Plan& plan) {
  constexpr std::uint8_t kScoreboard = Work::kFirstFreeScoreboard + 3;
  using device::Pipe;
  std::vector<Step> loads, stores;
  std::vector<AccessCounters> added;
  double tile_trips = 0, staged_bytes = 0;
  for (const auto& [array, reuse] : plan.tiles) {
    double requests = 0;
    for (const AccessCounters* access : array->accesses) requests += (*access)[Count::requests];
    tile_trips = std::max(tile_trips, requests / plan.results() / kTileDepth);
    const AccessCounters fill = fill_of(work, *array, reuse, plan.traffic(array->accesses.front()->site));
    AccessCounters store{.site = work.add_site(fill.site), .space = Space::shared, .kind = AccessKind::store};
    store[Count::requests] = fill[Count::requests];
    store[Count::wavefronts] = store[Count::ideal] = fill[Count::wavefronts];
    staged_bytes += fill[Count::lanes] * fill.width;
    const auto copies = static_cast<float>(fill[Count::requests]);
    loads.push_back({.site = fill.site, .pipe = Pipe::multiply, .copies = 2 * copies});
    loads.push_back({.site = fill.site,
                     .pipe = Pipe::memory,
                     .unit = analysis::Unit::access,
                     .result_scoreboard = kScoreboard,
                     .copies = copies});
    stores.push_back(
        {.site = store.site, .pipe = Pipe::memory, .unit = analysis::Unit::access, .stores = true, .copies = copies});
    added.insert(added.end(), {fill, store});
    for (AccessCounters& access : work.counters.accesses) {
      if (array->holds(access.site, access.space, access.allocation)) move_into_tile(work, access);
    }
  }
  Step barrier{.site = added.front().site,
               .pipe = Pipe::constant,
               .unit = analysis::Unit::barrier,
               .copies = static_cast<float>(tile_trips)};
  loads.insert(loads.begin(), barrier);
  loads.insert(loads.end(), stores.begin(), stores.end());
  barrier.waits = 1U << kScoreboard;
  loads.push_back(barrier);
  work.counters.accesses.insert(work.counters.accesses.end(), added.begin(), added.end());
  const SiteSet& tiled = plan.tiles.front().first->sites;
  work.add_steps([&](std::uint32_t site) { return site < tiled.size() && tiled[site]; }, std::move(loads));
  const double warps = static_cast<double>(divide_up(work.shape.threads, work.kernel().warp_width));
  work.resources.shared_bytes += static_cast<std::uint32_t>(staged_bytes / (tile_trips / warps));
}

void apply_plan(Work& work, const Plan& plan, const Study& study) {
  const double results = plan.results(), merged = results / plan.shrink;
  double global_loads = 0, global_copies = 0;
  for (AccessCounters& access : work.counters.accesses) {
    if (access.space != Space::global || access.kind != AccessKind::load) continue;
    global_loads += access[Count::requests];
    global_copies += access[Count::requests] * plan.copies(access.site);
    scale_l2_traffic(access, plan.traffic(access.site));
  }
  // Every other global access needs an address of its own. In a tile the addresses differ by constants.
  const double in_loops = !plan.tiles.empty()        ? 0
                          : cooperates(study.kernel) ? 1
                                                     : (1 + global_copies / std::max(global_loads, 1.0)) / 2;
  work.scale_blocks([](std::uint32_t) { return true; }, 1 / results);
  work.repeat_sites([&](std::uint32_t index) {
    const engine::Site& site = study.kernel.sites[index];
    if (analysis::touches_memory(site)) return site.access == AccessKind::load ? plan.copies(index) : results;
    if (work.schedule().sites[index].on_data) return results;
    if (site.writes.empty() || site.is(engine::SiteKind::compare)) return 1.0;
    return study.innermost_loop_of(index) != nullptr ? in_loops : std::sqrt(results);
  });
  unsigned words = 1;
  for (const LoopFacts& loop : study.loops) words = std::max(words, loop.carried_words);
  work.resources.registers += static_cast<std::uint32_t>((results - 1) * words + 4 * (std::sqrt(results) - 1));
  work.shape.threads /= plan.shrink;
  work.shape.blocks = static_cast<std::uint64_t>(std::ceil(static_cast<double>(work.shape.blocks) / merged));
  const double growth = plan.directions.size() > 1 ? std::sqrt(merged) : (1 + merged) / 2;
  for (std::uint32_t* bytes : {&work.resources.shared_bytes, &work.shape.dynamic_shared_bytes})
    *bytes = static_cast<std::uint32_t>(*bytes * growth);
  if (!plan.tiles.empty()) stage_tiles(work, plan);
}

Edit edit_of(const Study& study, const Plan& plan) {
  const analysis::LaunchShape shape = analysis::shape_of(study.measured.launch);
  profile::ReuseLoads details{.tiles = !plan.tiles.empty(),
                              .blocks = std::ceil(static_cast<double>(shape.blocks) * plan.shrink / plan.results()),
                              .threads = static_cast<double>(shape.threads) / plan.shrink};
  for (const Direction& direction : plan.directions) details.axes.push_back(direction.axis);
  SiteSet sites(study.kernel.sites.size());
  std::vector<std::pair<double, profile::ArrayReuse>> reused;
  for (const Array& array : study.arrays) {
    const bool is_tiled = std::ranges::any_of(plan.tiles, [&](const auto& tile) { return tile.first == &array; });
    std::set<std::size_t> along;
    double time = 0;
    for (const AccessCounters* access : array.accesses) {
      if (!is_data_load(*access) || (!is_tiled && plan.copies(access->site) > 0.75 * plan.results())) continue;
      sites[access->site] = true;
      time += study.time_of(access->site);
      for (std::size_t i = 0; i < plan.directions.size(); ++i) {
        if (plan.directions[i].shared[access->site] > 0.5) along.insert(i);
      }
    }
    if (time == 0) continue;
    reused.push_back({time, {array.name, loads_per_element(study.measured, array), array.space == Space::shared}});
    for (const std::size_t i : along) details.axes[i].arrays.push_back(array.name);
  }
  std::ranges::stable_sort(reused, std::greater(), [](const auto& entry) { return entry.first; });
  for (const auto& [time, array] : reused) details.arrays.push_back(array);
  Edit edit{.change = study.change_on(profile::Rule::repeated_loads, details, sites)};
  if (!reused.empty()) edit.change.array = reused.front().second.array;
  edit.restate = [&study, plan](Work& work) { apply_plan(work, plan, study); };
  edit.regroups_work = true;
  return edit;
}

}  // namespace

std::optional<Candidate> reuse_loads(Study& study) {
  const auto is_reused = [&](const Array& array) { return loads_per_element(study.measured, array) >= kLeastReuse; };
  // Threads whose data decides how long they loop cannot keep in step.
  if (std::ranges::any_of(study.loops, &LoopFacts::data_ends_it)) return std::nullopt;
  // Matrix instructions have tiles of their own.
  if (study.measured.price.bounds_ns[static_cast<std::size_t>(analysis::Limit::tensor)] > 0 ||
      std::ranges::none_of(study.arrays, is_reused) || study.survey() == nullptr)
    return std::nullopt;
  const std::vector<Direction> directions = find_directions(study, *study.survey());
  const auto tiles = find_tiles(study, *study.survey());
  const std::uint32_t threads = study.survey()->threads();

  std::optional<Candidate> chosen;
  for (const std::vector<double>& results : std::vector<std::vector<double>>{{}, {2}, {4}, {8}, {4, 4}}) {
    if (results.size() > directions.size() || directions.empty()) continue;
    Best best(study.evaluator);
    // With one axis to choose, either may be the better.
    for (std::size_t first = 0; first < (results.size() == 1 ? directions.size() : 1); ++first) {
      Plan plan;
      std::uint32_t in_block = 1;
      for (std::size_t i = 0; i < results.size(); ++i) {
        plan.directions.push_back(directions[first + i]);
        plan.directions.back().axis.results = results[i];
        in_block *= plan.directions.back().in_block() ? static_cast<std::uint32_t>(results[i]) : 1;
      }
      for (const std::uint32_t smallest : {kUsualBlock, kSmallestBlock}) {
        plan.shrink = std::clamp(std::bit_floor(threads / smallest), 1U, in_block);
        plan.tiles.clear();
        if (!results.empty()) best.consider(edit_of(study, plan));
        plan.tiles = tiles;
        if (!tiles.empty()) best.consider(edit_of(study, plan));
      }
    }
    if (best.get() &&
        (!chosen || best.get()->result.price.duration_ns < kWorthMoreResults * chosen->result.price.duration_ns))
      chosen = std::move(best.get());
  }
  if (chosen && chosen->result.price.duration_ns > kWorthTiling * study.measured.price.duration_ns) return std::nullopt;
  return chosen;
}

}  // namespace stridescope::replay
