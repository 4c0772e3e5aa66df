#include "analysis/gpu/cost/schedule/unrolling.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <tuple>

namespace stridescope::analysis {
namespace {

using device::Pipe;

// Instructions that ptxas neither invents nor, as a rule, moves to where they would execute more or less often.
bool is_anchor(const Step& step, const engine::Site& site) {
  if (step.unit == Unit::access) return step.pipe == Pipe::memory;
  if (step.unit == Unit::barrier || step.unit == Unit::texture || step.pipe == Pipe::tensor) return true;
  return step.unit == Unit::shuffle && step.pipe == Pipe::memory && site.is(engine::SiteKind::shuffle);
}

bool expands(const engine::Site& site) {
  using enum engine::SiteKind;
  return site.is(divide, remainder, root, reciprocal, reciprocal_root, atomic, warp_reduce, leave, exit, move,
                 convert_address) ||
         (site.is(multiply) && site.type.is_integer() && site.type.bits() == 64) ||
         (site.is(load) && site.access == engine::AccessKind::none);
}

// What one machine loop, or all the code outside the block's own loop, holds of one PTX block.
struct Share {
  double anchors = 0;
  std::map<std::pair<std::uint32_t, std::string_view>, unsigned> instructions;  // By site and opcode.
  std::uint32_t index = kNone;                                                  // In Schedule::copies.
};
using ShareKey = std::pair<std::uint32_t, std::uint32_t>;  // The PTX block and the machine loop.

class CopyFinder {
 public:
  CopyFinder(const engine::Kernel& kernel, Schedule& schedule)
      : kernel_(kernel), schedule_(schedule), anchored_(kernel.sites.size()), present_(kernel.sites.size()) {}

  void run() {
    for (const Loop& loop : schedule_.loops) ptx_loop_of_loop_.push_back(ptx_loop_behind(loop));
    for (const MachineBlock& run : schedule_.runs) {
      for (const Step& step : steps_of(run)) gather(run, step);
    }
    make_copies();
    for (MachineBlock& run : schedule_.runs) choose_copies(run);
  }

 private:
  std::span<const Step> steps_of(const MachineBlock& run) const {
    return std::span(schedule_.steps).subspan(run.first_step, run.end_step - run.first_step);
  }

  std::uint32_t block_of(const Step& step) const { return kernel_.sites[step.site].basic_block; }

  // The loop that its closing branch came from; none for a loop within the code of one instruction.
  std::uint32_t ptx_loop_behind(const Loop& loop) const {
    const MachineBlock& last = schedule_.runs[loop.last_run];
    if (last.retried_site != kNone) return kNone;
    return schedule_.ptx_loop_of_block[block_of(schedule_.steps[last.end_step - 1])];
  }

  ShareKey key_of(const MachineBlock& run, const Step& step) const {
    const std::uint32_t block = block_of(step), own_loop = schedule_.ptx_loop_of_block[block];
    const bool in_own_loop = own_loop != kNone && run.loop != kNone && ptx_loop_of_loop_[run.loop] == own_loop;
    return {block, in_own_loop ? run.loop : kNone};
  }

  // Shared and local accesses count by their bytes, since ptxas merges them.
  double weight_of(const engine::Site& site, unsigned width) const {
    const bool merges = site.space == engine::Space::shared || site.space == engine::Space::local;
    return merges && site.access != engine::AccessKind::atomic ? width / 4.0 : 1;
  }

  void gather(const MachineBlock& run, const Step& step) {
    const engine::Site& site = kernel_.sites[step.site];
    if (step.unit == Unit::spill || run.retried_site != kNone || schedule_.sites[step.site].retries) return;
    Share& share = shares_[key_of(run, step)];
    if (is_anchor(step, site)) {
      share.anchors += weight_of(site, step.width);
      anchored_[step.site] = true;
      if (step.width > site.width) merged_[{site.basic_block, site.space, site.access}] = true;
    } else if (!expands(site) && step.pipe != Pipe::branch && step.instruction != nullptr) {
      ++share.instructions[{step.site, step.instruction->opcode}];
      present_[step.site] = true;
    }
  }

  double anchors_of(std::uint32_t block) const {
    double total = 0;
    for (std::uint32_t i = kernel_.basic_blocks[block].first_site; i < kernel_.basic_blocks[block].end_site; ++i) {
      const engine::Site& site = kernel_.sites[i];
      if (anchored_[i] || merged_.contains({block, site.space, site.access})) total += weight_of(site, site.width);
    }
    return total;
  }

  // Hoisted code shows in few of a block's sites, and an unrolled loop steps its counters only once, so the count of a
  // site high among them is the block's.
  double typical_count(std::uint32_t block, const Share& share) const {
    std::map<std::uint32_t, unsigned> by_site;
    for (const auto& [key, count] : share.instructions) by_site[key.first] = std::max(by_site[key.first], count);
    std::vector<unsigned> counts;
    for (std::uint32_t i = kernel_.basic_blocks[block].first_site; i < kernel_.basic_blocks[block].end_site; ++i) {
      if (present_[i]) counts.push_back(by_site[i]);
    }
    if (counts.empty()) return 0;
    std::ranges::sort(counts);
    return counts[counts.size() * 3 / 5];
  }

  double count_of(const ShareKey& key, const Share& share) const {
    const double anchors = anchors_of(key.first);
    const double count = anchors > 0 ? share.anchors / anchors : typical_count(key.first, share);
    return key.second != kNone || count > 0.5 ? std::max(std::round(count), 1.0) : 0;
  }

  // A loop is unrolled as a whole, so its blocks without anchors follow the one that shows it best.
  std::map<ShareKey, double> counts_by_ptx_loop() const {
    std::map<ShareKey, double> counts;
    std::map<ShareKey, std::pair<double, std::size_t>> best_evidence;
    for (const auto& [key, share] : shares_) {
      const ShareKey loops{schedule_.ptx_loop_of_block[key.first], key.second};
      const std::pair evidence(share.anchors, share.instructions.size());
      if (loops.first == kNone || evidence <= best_evidence[loops]) continue;
      best_evidence[loops] = evidence;
      counts[loops] = count_of(key, share);
    }
    return counts;
  }

  void make_copies() {
    const std::map<ShareKey, double> of_loops = counts_by_ptx_loop();
    std::vector<std::pair<Copies, Share*>> found;
    std::vector<bool> has_copies(kernel_.basic_blocks.size());
    for (auto& [key, share] : shares_) {
      const auto [block, loop] = key;
      const auto of_loop = of_loops.find({schedule_.ptx_loop_of_block[block], loop});
      const double count = anchors_of(block) == 0 && of_loop != of_loops.end() ? of_loop->second : count_of(key, share);
      if (count == 0) continue;
      found.push_back({{block, count, loop != kNone}, &share});
      has_copies[block] = true;
    }
    // A block that is little more than a branch.
    for (auto& [key, share] : shares_) {
      if (!has_copies[key.first]) found.push_back({{key.first}, &share});
    }
    std::ranges::stable_sort(found, {}, [](const auto& entry) {
      return std::tuple(entry.first.basic_block, !entry.first.loops, -entry.first.count);
    });
    for (const auto& [copies, share] : found) {
      share->index = schedule_.copies.size();
      schedule_.copies.push_back(copies);
    }
  }

  void choose_copies(MachineBlock& run) const {
    std::map<std::uint32_t, unsigned> plain_steps;
    bool certain = false;
    for (const Step& step : steps_of(run)) {
      const auto share = shares_.find(key_of(run, step));
      if (share == shares_.end() || share->second.index == kNone) continue;
      const engine::Site& site = kernel_.sites[step.site];
      const bool predicated = step.instruction != nullptr && step.instruction->predicated;
      // The tests before an unrolled loop's remainder run whether or not there is one.
      const bool is_remainder = share->first.second == kNone && share->second.index > 0 &&
                                schedule_.copies[share->second.index - 1].basic_block == share->first.first;
      const bool decides =
          predicated && step.pipe == Pipe::branch && site.is(engine::SiteKind::branch) && !is_remainder;
      if (is_anchor(step, site) || decides) {
        run.copies.push_back(share->second.index);
        certain |= decides || !predicated;
      } else if (!predicated && step.pipe != Pipe::branch) {
        ++plain_steps[share->second.index];
      }
    }
    if (!certain && !plain_steps.empty()) {
      run.copies.push_back(
          std::ranges::max_element(plain_steps, {}, [](const auto& entry) { return entry.second; })->first);
    }
    std::ranges::sort(run.copies);
    run.copies.erase(std::ranges::unique(run.copies).begin(), run.copies.end());
  }

  const engine::Kernel& kernel_;
  Schedule& schedule_;
  std::vector<std::uint32_t> ptx_loop_of_loop_;
  std::vector<bool> anchored_, present_;
  std::map<std::tuple<std::uint32_t, engine::Space, engine::AccessKind>, bool> merged_;
  std::map<ShareKey, Share> shares_;
};

bool leaves_function(const engine::Kernel& kernel, const engine::BasicBlock& block) {
  if (block.first_site == block.end_site) return false;
  return kernel.sites[block.end_site - 1].is(engine::SiteKind::call, engine::SiteKind::leave);
}

// Unrolled loops take what trips they can, the widest first, and straight copies take the rest.
void share_trips(std::span<const Copies> copies, double trips, std::span<double> taken) {
  const bool even = std::abs(trips - std::round(trips)) < 1e-6 * trips;
  double left = even ? std::round(trips) : trips;
  for (std::size_t first = 0, end = 0; first < copies.size(); first = end) {
    const Copies& widest = copies[first];
    while (end < copies.size() && copies[end].loops == widest.loops && copies[end].count == widest.count) ++end;
    double kept = 0;
    if (widest.loops && end < copies.size()) {
      kept = even ? std::fmod(left, widest.count) : std::min(left, (widest.count - 1) / 2);
    }
    for (std::size_t i = first; i < end; ++i) taken[i] = (left - kept) / trips / static_cast<double>(end - first);
    left = kept;
  }
}

std::vector<double> copy_executions(const Schedule& schedule, const Counters& counters) {
  const std::vector<Copies>& copies = schedule.copies;
  std::vector<double> executions(copies.size(), 1);
  for (std::size_t first = 0, end = 0; first < copies.size(); first = end) {
    const std::uint32_t block = copies[first].basic_block;
    while (end < copies.size() && copies[end].basic_block == block) ++end;
    const double total = counters.basic_blocks[block].executions;
    if (end - first > 1 && total > 0) {
      share_trips(std::span(copies).subspan(first, end - first),
                  trips_of(schedule.ptx_loops[schedule.ptx_loop_of_block[block]], counters),
                  std::span(executions).subspan(first, end - first));
    }
    for (std::size_t i = first; i < end; ++i) executions[i] *= total / copies[i].count;
  }
  return executions;
}

// One lane of all those on an address succeeds in each round, whichever warp it belongs to.
double retries_of(const Schedule& schedule, std::uint32_t site, const Counters& counters) {
  double passes = 0, requests = 0;
  for (const AccessCounters& access : std::ranges::equal_range(counters.accesses, site, {}, &AccessCounters::site)) {
    passes += access[Count::atomic_passes];
    requests += access[Count::requests];
  }
  if (!schedule.sites[site].has_one_address) return passes;
  const double warps = std::min(requests, counters.basic_blocks[schedule.entry_block].executions);
  return passes * std::max(warps / std::max(counters.blocks, 1.0), 1.0);
}

}  // namespace

double trips_of(const PtxLoop& loop, const Counters& counters) {
  const auto executions = [&](const std::vector<std::uint32_t>& blocks) {
    double sum = 0;
    for (const std::uint32_t block : blocks) sum += counters.basic_blocks[block].executions;
    return sum > 0 ? sum : HUGE_VAL;
  };
  const double iterations = counters.basic_blocks[loop.header].executions;
  const double visits = std::min({executions(loop.entries), executions(loop.exits), iterations});
  return visits > 0 ? iterations / visits : 0;
}

void find_ptx_loops(const engine::Kernel& kernel, Schedule& schedule) {
  const std::vector<engine::BasicBlock>& blocks = kernel.basic_blocks;
  schedule.ptx_loop_of_block.assign(blocks.size(), kNone);
  // From the last latch back, so that inner loops come later and win.
  for (auto latch = static_cast<std::uint32_t>(blocks.size()); latch-- > 0;) {
    if (leaves_function(kernel, blocks[latch])) continue;
    for (const std::uint32_t header : blocks[latch].successors) {
      if (header > latch) continue;
      std::fill(&schedule.ptx_loop_of_block[header], &schedule.ptx_loop_of_block[latch] + 1, schedule.ptx_loops.size());
      schedule.ptx_loops.push_back({header, latch});
    }
  }
  for (PtxLoop& loop : schedule.ptx_loops) {
    const auto inside = [&](std::uint32_t block) { return block >= loop.header && block <= loop.latch; };
    for (std::uint32_t block = 0; block <= loop.latch; ++block) {
      for (const std::uint32_t next : blocks[block].successors) {
        if (block < loop.header && next == loop.header) loop.entries.push_back(block);
        const bool exits = inside(block) && next > loop.latch && std::ranges::count(loop.exits, next) == 0;
        if (exits) loop.exits.push_back(next);
      }
    }
  }
}

void find_copies(const engine::Kernel& kernel, Schedule& schedule) { CopyFinder(kernel, schedule).run(); }

std::vector<double> run_executions(const Schedule& schedule, const Counters& counters) {
  constexpr double kUnknown = -1;
  const std::vector<double> of_copies = copy_executions(schedule, counters);
  const std::vector<MachineBlock>& runs = schedule.runs;
  std::vector<double> executions(runs.size(), kUnknown);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (const std::uint32_t copies : runs[i].copies) executions[i] = std::max(executions[i], of_copies[copies]);
    if (runs[i].retried_site != kNone) executions[i] = retries_of(schedule, runs[i].retried_site, counters);
  }
  // Within a loop, a run executes at least as often as any that it dominates.
  const auto peer_above = [&](std::size_t run) {
    std::uint32_t above = runs[run].dominator;
    while (above != kNone && runs[above].loop != runs[run].loop) above = runs[above].dominator;
    return above;
  };
  for (std::size_t i = runs.size(); i-- > 0;) {
    const std::uint32_t above = peer_above(i);
    if (above != kNone && executions[above] != kUnknown) executions[above] = std::max(executions[above], executions[i]);
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (executions[i] != kUnknown) continue;
    const std::uint32_t above = peer_above(i) != kNone ? peer_above(i) : runs[i].dominator;
    executions[i] = above != kNone ? std::max(executions[above], 0.0) : 0;
  }
  return executions;
}

}  // namespace stridescope::analysis
