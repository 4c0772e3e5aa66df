// Giving the trips of one thread's loop to several threads.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/gpu/cost/floor.hpp"
#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::SiteSet;
using engine::AccessKind;
using engine::Space;

constexpr double kFewestTrips = 4, kShortestRow = 16;
constexpr std::uint32_t kUsualBlock = 256;

struct Spread {
  std::vector<const LoopFacts*> loops;
  std::map<std::uint32_t, double> steps;  // Across lanes: by site, how far apart the lanes will be.
  profile::SpreadLoop details;

  const LoopFacts* loop_of(std::uint32_t block) const {
    const auto found = std::ranges::find_if(loops, [&](const LoopFacts* loop) { return loop->holds(block); });
    return found != loops.end() ? *found : nullptr;
  }
  const LoopFacts& busiest() const { return *std::ranges::max(loops, {}, &LoopFacts::instructions); }
};

// The source's trips of an average thread.
double trips_of_a_thread(const LoopFacts& loop, unsigned warp_width, std::uint32_t threads) {
  return loop.trips * loop.unrolled * loop.lanes / std::min(warp_width, threads);
}

// Neighbouring lanes come to take neighbouring trips, and a group of them stands where one lane did.
void turn_access(AccessCounters& access, const Spread& spread, bool in_loop, double warp_width) {
  const double group = std::min(spread.details.threads_each, warp_width), requests = access[Count::requests];
  if (requests == 0) return;
  const double lanes = access[Count::lanes] / requests;
  if (const auto step = spread.steps.find(access.site); in_loop && step != spread.steps.end()) {
    // Where all lanes read one address, all groups will read the same run.
    const bool was_broadcast = access.example.shape == memory::LanePattern::Shape::uniform;
    RequestShape shape = request_shape(was_broadcast ? group : warp_width, group, step->second, access.width);
    shape.lanes = warp_width;
    reshape(access, requests, shape);
  } else if (!in_loop) {
    const auto part = [&](Count count) { return std::max(access[count] / requests / group, 1.0); };
    reshape(access, requests, {std::max(lanes / group, 1.0), part(Count::sectors), part(Count::lines), 1});
  }
}

// A row that a warp walks passes through the caches whole. It is still in L2 for the next pass, if the rows under way
// fit there.
void settle_dram(Work& work, const Spread& spread, const Study& study) {
  const device::Gpu& gpu = study.evaluator.gpu();
  const double rows = 1.0 * gpu.sms * gpu.sm.warps * gpu.warp_width / spread.details.threads_each;
  for (const Array& array : study.arrays) {
    if (array.space != Space::global || !spread.steps.contains(array.accesses.front()->site)) continue;
    const double under_way =
        std::min(rows * spread.details.trips * array.accesses.front()->width, static_cast<double>(array.size));
    for (const auto& [kind, count] :
         {std::pair(AccessKind::load, Count::dram_read_bytes), std::pair(AccessKind::store, Count::dram_write_bytes)}) {
      const auto accesses = analysis::accesses_to(study.measured.counters, array.allocation, kind);
      double moved = 0, used = 0;
      for (const AccessCounters* access : accesses) {
        moved += (*access)[count];
        used += (*access)[Count::lanes] * access->width;
      }
      const bool fits = 2 * under_way <= static_cast<double>(gpu.l2.bytes);
      const double needed = fits ? analysis::distinct_bytes(accesses) : used;
      for (AccessCounters& access : work.counters.accesses) {
        if (!array.holds(access.site, access.space, access.allocation) || access.kind != kind) continue;
        if (kind == AccessKind::store) access[Count::dram_read_bytes] = 0;
        if (moved > needed) scale_dram_traffic(access, needed / moved);
      }
    }
  }
}

// Along a row, one of a loop's unrolled copies had all the misses. Across lanes each copy has its share.
void pool_misses(Work& work, const Spread& spread) {
  std::map<std::tuple<const LoopFacts*, std::uint32_t, AccessKind>, std::vector<AccessCounters*>> pools;
  for (AccessCounters& access : work.counters.accesses) {
    const LoopFacts* loop = spread.loop_of(work.kernel().sites[access.site].basic_block);
    if (loop != nullptr && access.allocation != nullptr)
      pools[{loop, access.allocation->id, access.kind}].push_back(&access);
  }
  for (const auto& [key, accesses] : pools) {
    AccessCounters all;
    for (const AccessCounters* access : accesses) {
      for (std::size_t i = 0; i < analysis::kCounts; ++i) all.counts[i] += access->counts[i];
    }
    for (AccessCounters* access : accesses) {
      const double share = (*access)[Count::requests] / std::max(all[Count::requests], 1.0);
      for (auto i = static_cast<std::size_t>(Count::waiting_requests); i < analysis::kCounts; ++i)
        access->counts[i] = share * all.counts[i];
    }
  }
}

// The part of the longest warp that lies in the loops is shared out too.
void settle_balance(Work& work, double outside, double mean_before, double threads_each) {
  analysis::Balance& balance = work.counters.balance;
  const auto shared_out = [&](double ratio) { return outside + (ratio * mean_before - outside) / threads_each; };
  const double typical = shared_out(balance.slowest_warp);
  balance.longest_block = std::max(shared_out(balance.slowest_warp * balance.longest_block) / typical, 1.0);
  balance.slowest_warp = std::max(typical / shared_out(1), 1.0);
}

void spread_loops(Work& work, const Spread& spread, const Study& study) {
  const double each = spread.details.threads_each, warp_width = study.kernel.warp_width;
  const double all = instructions_in(study.kernel, work.counters);
  double outside = all;
  if (spread.details.across_lanes) {
    settle_dram(work, spread, study);
    pool_misses(work, spread);
  }
  work.scale_blocks([&](std::uint32_t block) { return spread.loop_of(block) == nullptr; }, each);
  for (const LoopFacts* loop : spread.loops) {
    outside -= loop->instructions;
    // Lanes no longer wait for the longest loop of their warp, but the last trip of each group is part empty.
    const double trips = trips_of_a_thread(*loop, study.kernel.warp_width, work.shape.threads) / each;
    const bool is_even = loop->lanes >= 0.95 * std::min<double>(warp_width, work.shape.threads);
    const double packed = spread.details.across_lanes ? loop->lanes / warp_width : 1;
    const double rounded = loop != &spread.busiest() ? 1 : (is_even ? std::ceil(trips) : trips + 0.5) / trips;
    work.scale_blocks([&](std::uint32_t block) { return loop->holds(block); }, packed * rounded);
    // A visit makes one trip at least, even of an unrolled body.
    const double short_by = loop->visits * each / work.counters.basic_blocks[loop->header].executions;
    for (std::uint32_t block = loop->header; loop == &spread.busiest() && short_by > 1 && block <= loop->latch; ++block)
      work.counters.basic_blocks[block].executions *= short_by;
  }
  for (AccessCounters& access : work.counters.accesses) {
    const bool in_loop = spread.loop_of(study.kernel.sites[access.site].basic_block) != nullptr;
    if (spread.details.across_lanes && access.space == Space::global) {
      turn_access(access, spread, in_loop, warp_width);
    } else if (!in_loop && access.kind == AccessKind::atomic && spread.details.cooperates) {
      scale_l2_traffic(access, access[Count::requests] > each * work.counters.blocks ? each : 1);
    }
  }
  for (const LoopFacts* loop : spread.loops) {
    if (spread.details.cooperates || (loop->trips * loop->unrolled < kFewestTrips)) continue;
    const auto inside = [&](std::uint32_t site) { return loop->holds(work.kernel().sites[site].basic_block); };
    const auto threads = static_cast<std::uint32_t>(spread.details.across_lanes ? each : 2 * warp_width);
    work.add_reduction(inside, loop->visits * each, loop->sums, threads);
  }
  settle_balance(work, outside, all, each);
  work.shape.blocks = static_cast<std::uint64_t>(spread.details.blocks);
  work.shape.threads = static_cast<std::uint32_t>(spread.details.threads);
}

void consider(Best& best, const Study& study, profile::Rule rule, Spread spread, std::uint32_t each,
              std::uint32_t threads) {
  const engine::Launch& launch = study.measured.launch;
  profile::SpreadLoop& details = spread.details;
  details.threads_each = each;
  details.threads = threads;
  details.blocks = static_cast<double>(divide_up(launch.grid.count() * launch.block.count() * each, threads));
  details.reduces = std::ranges::any_of(spread.loops, [](const LoopFacts* loop) { return loop->sums > 0; });
  Edit edit{.change = {.rule = rule, .details = details}};
  edit.change.related = {spread.busiest().where};
  edit.regroups_work = true;
  edit.restate = [&study, spread = std::move(spread)](Work& work) { spread_loops(work, spread, study); };
  best.consider(std::move(edit));
}

void note_trips(Spread& spread, const Study& study) {
  spread.details.trips = trips_of_a_thread(spread.busiest(), study.kernel.warp_width,
                                           static_cast<std::uint32_t>(study.measured.launch.block.count()));
}

}  // namespace

std::optional<Candidate> give_rows_to_warps(Study& study, profile::Rule rule) {
  if (cooperates(study.kernel)) return std::nullopt;
  Spread spread{.details = {.across_lanes = true}};
  for (const LoopFacts& loop : study.loops) {
    if (!loop.innermost || !study.can_spread(loop)) continue;
    bool walks = false, has_accesses = false;
    for (const AccessCounters& access : study.measured.counters.accesses) {
      if (access.space != Space::global || !loop.holds(study.kernel.sites[access.site].basic_block)) continue;
      has_accesses = true;
      const std::optional<double> step = study.element_step(access.site);
      if (!step) continue;
      spread.steps[access.site] = std::abs(*step);
      walks |= *step != 0 && std::abs(*step) <= 2 * access.width && excess_of(access) > access[Count::ideal] / 2;
    }
    if (walks || (rule == profile::Rule::uneven_work && !has_accesses)) spread.loops.push_back(&loop);
  }
  if (spread.loops.empty()) return std::nullopt;
  note_trips(spread, study);
  const double trips = spread.details.trips;
  if (rule != profile::Rule::uneven_work && trips < kShortestRow) return std::nullopt;

  // A whole warp is the easiest to write.
  const std::uint32_t warp = study.kernel.warp_width;
  Best best(study.evaluator, Best::kWorthTheTrouble);
  consider(best, study, rule, spread, warp, kUsualBlock);
  if (trips < 2 * warp) consider(best, study, rule, spread, warp / 4, kUsualBlock);
  if (trips >= 4 * kUsualBlock) consider(best, study, rule, spread, kUsualBlock, kUsualBlock);
  return best.get();
}

std::optional<Candidate> give_loops_to_more_threads(Study& study, profile::Rule rule) {
  Spread spread;
  for (const LoopFacts& loop : study.loops) {
    if (spread.loop_of(loop.header) == nullptr && loop.trips * loop.unrolled >= kFewestTrips && study.can_spread(loop))
      spread.loops.push_back(&loop);
  }
  if (spread.loops.empty()) return std::nullopt;
  note_trips(spread, study);
  const auto threads = static_cast<std::uint32_t>(study.measured.launch.block.count());
  const std::uint32_t warp = study.kernel.warp_width, most = study.evaluator.gpu().limits.threads_per_block;
  spread.details.cooperates = std::ranges::any_of(study.measured.counters.accesses, [&](const AccessCounters& access) {
    return spread.busiest().holds(study.kernel.sites[access.site].basic_block) && access.example.stride != 0 &&
           study.element_step(access.site) == static_cast<double>(access.example.stride) * threads;
  });
  const bool reduces = std::ranges::any_of(spread.loops, [](const LoopFacts* loop) { return loop->sums > 0; });
  // Threads that each keep their sum walk down columns, in a matrix that happens to be as wide as the block.
  spread.details.cooperates &= !reduces || std::ranges::any_of(study.kernel.sites, [](const engine::Site& site) {
    using enum engine::SiteKind;
    return site.is(barrier, shuffle, warp_reduce, atomic);
  });
  if (!spread.details.cooperates && cooperates(study.kernel)) return std::nullopt;

  Best best(study.evaluator, Best::kWorthTheTrouble);
  for (std::uint32_t each = 2; each <= spread.details.trips && each <= most; each *= 2) {
    const std::uint32_t block = spread.details.cooperates ? threads * each : reduces ? warp * each : kUsualBlock;
    if (block <= most) consider(best, study, rule, spread, each, block);
  }
  return best.get();
}

}  // namespace stridescope::replay
