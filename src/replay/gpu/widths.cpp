// Moving more bytes with each access.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using analysis::SiteSet;
using engine::AccessKind;
using engine::Space;

constexpr unsigned kWidestAccess = 16;
constexpr double kLeastShareOfRequests = 0.5;
constexpr double kSmallestReduction = 16;  // A kernel that loads this many elements for each that it stores.

double lanes_of(const AccessCounters& access) { return access[Count::lanes] / access[Count::requests]; }

// Neighbouring lanes take neighbouring elements, from the start of a sector.
bool is_dense(const AccessCounters& access) {
  constexpr double kMostLanes = 28;
  return access.kind != AccessKind::atomic && lanes_of(access) >= kMostLanes &&
         access[Count::sectors] <= 1.1 * access[Count::ideal] &&
         access.example.shape == memory::LanePattern::Shape::strided && access.example.stride == access.width;
}

void widen(Work& work, const SiteSet& sites, unsigned elements) {
  for (analysis::Step& step : work.steps()) step.copies /= sites[step.site] ? static_cast<float>(elements) : 1;
  for (AccessCounters& access : work.counters.accesses) {
    if (!sites[access.site]) continue;
    const double lanes = lanes_of(access), width = access.width * elements;
    access.width = static_cast<std::uint8_t>(width);
    reshape(access, access[Count::requests] / elements, request_shape(lanes, lanes, width, width));
    if (access.kind == AccessKind::load) work.resources.registers += (access.width - 1) / 4 / 2;
  }
}

// Each thread takes the work of several neighbours. In a reduction, only the part before the lanes meet repeats.
void merge_threads(Work& work, unsigned elements, std::uint32_t first_meeting) {
  work.scale_blocks([](std::uint32_t) { return true; }, 1.0 / elements);
  const auto repeats = [&](std::uint32_t index) {
    const engine::Site& site = work.kernel().sites[index];
    // What all lanes load, a thread's neighbours need too.
    const auto accesses = work.accesses_of(index);
    if (site.access == AccessKind::load && !accesses.empty() &&
        accesses.front().example.shape == memory::LanePattern::Shape::uniform)
      return false;
    return index < first_meeting &&
           (work.schedule().sites[index].on_data || (analysis::touches_memory(site) && site.space != Space::shared));
  };
  work.repeat_sites([&](std::uint32_t site) { return repeats(site) ? elements : 1; });
  for (AccessCounters& access : work.counters.accesses) {
    if (!repeats(access.site)) scale_l2_traffic(access, 1.0 / elements);
  }
  work.shape.blocks = divide_up(work.shape.blocks, elements);
}

// Where the threads first exchange values, or the end. Nothing if they do so for anything but a reduction.
std::optional<std::uint32_t> first_meeting(const Study& study) {
  const auto found = std::ranges::find_if(study.kernel.sites, [](const engine::Site& site) {
    return site.is(engine::SiteKind::barrier, engine::SiteKind::shuffle, engine::SiteKind::warp_reduce);
  });
  double loaded = 0, stored = 0;
  for (const AccessCounters& access : study.measured.counters.accesses) {
    if (access.space == Space::global) (access.kind == AccessKind::load ? loaded : stored) += access[Count::lanes];
  }
  if (found != study.kernel.sites.end() && loaded < kSmallestReduction * stored) return std::nullopt;
  return static_cast<std::uint32_t>(found - study.kernel.sites.begin());
}

// Whether most of the work, but for the steps of a reduction, lies in loops. Its loads are then not what a thread does.
bool works_in_loops(const Study& study, std::uint32_t meeting) {
  const double all = instructions_in(study.kernel, study.measured.counters);
  return std::ranges::any_of(study.loops, [&](const LoopFacts& loop) {
    const bool loads = std::ranges::any_of(study.measured.counters.accesses, [&](const AccessCounters& access) {
      return access.space == Space::global && loop.holds(study.kernel.sites[access.site].basic_block);
    });
    const bool reduces = loop.synchronises && !loads && study.kernel.basic_blocks[loop.latch].end_site > meeting;
    return loop.trips * loop.unrolled >= 2 && !reduces && (loop.synchronises || 2 * loop.instructions > all);
  });
}

// Whether the threads of a block or grid take turns along an array, so that any of them may take any element.
bool strides_over_threads(Study& study, const LoopFacts& loop, const AccessCounters& access) {
  const double step = study.element_step(access.site).value_or(0) / access.width;
  const auto threads = static_cast<double>(study.measured.launch.block.count());
  return study.can_spread(loop) && (step == study.kernel.warp_width || step == threads ||
                                    step == threads * static_cast<double>(study.measured.launch.grid.count()));
}

}  // namespace

std::optional<Candidate> widen_accesses(Study& study) {
  SiteSet sites(study.kernel.sites.size());
  const AccessCounters* costliest = nullptr;
  double all = 0, narrow = 0;
  unsigned widest = 1;
  for (const AccessCounters& access : study.measured.counters.accesses) {
    if (access.space != Space::global) continue;
    all += access[Count::requests];
    if (!is_dense(access) || study.indirect[access.site] || access.width >= kWidestAccess) continue;
    sites[access.site] = true;
    narrow += access[Count::requests];
    widest = std::max<unsigned>(widest, access.width);
    if (costliest == nullptr || study.time_of(access.site) > study.time_of(costliest->site)) costliest = &access;
  }
  if (costliest == nullptr || narrow < kLeastShareOfRequests * all) return std::nullopt;

  std::set<const LoopFacts*> loops;
  for (const AccessCounters& access : study.measured.counters.accesses) {
    const LoopFacts* loop = sites[access.site] ? study.innermost_loop_of(access.site) : nullptr;
    if (loop != nullptr && loop->trips * loop->unrolled >= 2 && strides_over_threads(study, *loop, access))
      loops.insert(loop);
  }
  const bool in_loop = loops.contains(study.innermost_loop_of(costliest->site));
  const std::optional<std::uint32_t> meeting = first_meeting(study);
  if (!in_loop && (!meeting || costliest->site > *meeting || works_in_loops(study, *meeting))) return std::nullopt;
  for (std::uint32_t site = 0; site < sites.size(); ++site)
    sites[site] = sites[site] && (in_loop ? loops.contains(study.innermost_loop_of(site)) : site < *meeting);

  Best best(study.evaluator);
  for (const unsigned elements : std::set{std::min(4U, kWidestAccess / widest), kWidestAccess / widest}) {
    const std::uint64_t blocks = study.measured.launch.grid.count();
    const profile::WidenAccesses details{static_cast<double>(costliest->width), static_cast<double>(elements),
                                         static_cast<double>(in_loop ? blocks : divide_up(blocks, elements)), in_loop};
    Edit edit{.change = study.change_on(profile::Rule::narrow_access, details, sites)};
    edit.change.array =
        std::ranges::find_if(study.arrays, [&](const Array& array) { return array.sites[costliest->site]; })->name;
    edit.regroups_work = true;
    edit.restate = [=](Work& work) {
      if (!in_loop) merge_threads(work, elements, *meeting);
      // A loop cannot make less than one trip.
      for (const LoopFacts* loop : in_loop ? loops : std::set<const LoopFacts*>()) {
        const double fewer = std::min<double>(elements, std::max(loop->trips, 1.0));
        work.unroll(*loop, fewer);
      }
      widen(work, sites, elements);
      for (analysis::Step& step : work.steps()) step.copies = std::max(step.copies, sites[step.site] ? 1.0F : 0.0F);
    };
    best.consider(std::move(edit));
  }
  return best.get();
}

std::optional<Candidate> merge_accesses(Study& study, const Array& array) {
  const std::uint64_t stride = array.lane_stride().value_or(0), width = array.accesses.front()->width;
  std::uint64_t merged_width = kWidestAccess;
  while (stride % merged_width != 0) merged_width /= 2;
  if (stride == 0 || merged_width <= width) return std::nullopt;

  // The examples of one basic block come from one warp, so their addresses show which fields lie together.
  std::map<std::tuple<std::uint32_t, AccessKind, std::uint64_t>, std::map<std::uint64_t, std::uint32_t>> pieces;
  for (const AccessCounters* access : array.accesses) {
    if (access->width != width || access->kind == AccessKind::atomic) continue;
    pieces[{study.kernel.sites[access->site].basic_block, access->kind, access->example_base / merged_width}]
          [access->example_base] = access->site;
  }
  std::vector<std::vector<std::uint32_t>> groups;
  for (const auto& [place, fields] : pieces) {
    // A load may fetch a field that it does not need, but a store may not write one.
    const std::uint64_t needed = merged_width / (std::get<AccessKind>(place) == AccessKind::load ? 2 : 1);
    if (fields.size() < 2 || fields.size() * width < needed) continue;
    groups.emplace_back();
    for (const auto& [address, site] : fields) groups.back().push_back(site);
    std::ranges::sort(groups.back());
  }
  if (groups.empty()) return std::nullopt;

  Edit edit{.change = {.rule = profile::Rule::uncoalesced_access,
                       .details = profile::MergeAccesses{static_cast<double>(width), static_cast<double>(merged_width)},
                       .array = array.name}};
  edit.restate = [=](Work& work) {
    SiteSet dropped(work.kernel().sites.size());
    for (const std::vector<std::uint32_t>& group : groups) {
      AccessCounters& first = work.accesses_of(group.front()).front();
      const double requests = first[Count::requests], lanes = lanes_of(first);
      for (const std::uint32_t site : std::span(group).subspan(1)) {
        AccessCounters& other = work.accesses_of(site).front();
        for (std::size_t i = 0; i < analysis::kCounts; ++i) first.counts[i] += std::exchange(other.counts[i], 0);
        dropped[site] = true;
      }
      first[Count::requests] = requests;
      first.width = static_cast<std::uint8_t>(merged_width);
      reshape(first, requests, request_shape(lanes, lanes, static_cast<double>(stride), first.width));
    }
    work.repeat_sites([&](std::uint32_t site) { return dropped[site] ? 0 : 1; });
  };
  Best best(study.evaluator);
  best.consider(std::move(edit));
  return best.get();
}

}  // namespace stridescope::replay
